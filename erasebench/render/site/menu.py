"""The pages of the site that are about no single suite, dataset or method."""

from erasebench.render.site.contents import Contents
from erasebench.render.site.prices import price_of

INDEX = "index.html"


def general_pages(contents: Contents) -> list[str]:
    """Return the paths of these pages in the menu's order. Each has a template of the same name."""
    has_content = {
        INDEX: True,
        "leaderboards.html": bool(contents.suites),
        "paper.html": bool(contents.papers),
        "methods.html": bool(contents.methods),
        "finders.html": bool(contents.finder_tables),
        "red-team.html": bool(contents.red_team),
        "protocol.html": True,
    }
    return [path for path in has_content if has_content[path]]


def variables(contents: Contents) -> dict[str, object]:
    """Return the further variables and functions that the template of every page may use."""
    return {"menu": general_pages(contents), "price_of": price_of}
