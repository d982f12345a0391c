"""The pages of the site that are about no single suite, dataset or method."""

from erasebench.ranking.advice import emptiest_control
from erasebench.ranking.gaming import CLEAR_LEAD
from erasebench.ranking.task_metric import task_metric
from erasebench.render.fields import shown_interval
from erasebench.render.site.addresses import Addresses
from erasebench.render.site.citation import Citation
from erasebench.render.site.contents import Contents
from erasebench.render.site.prices import price_of
from erasebench.render.site.questions import jobs_of
from erasebench.render.site.reproduction import reproductions_of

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
        "add.html": True,
        "cite.html": True,
    }
    return [path for path in has_content if has_content[path]]


def variables(contents: Contents) -> dict[str, object]:
    """Return the further variables and functions that the template of every page may use."""
    addresses = Addresses.from_environment()
    return {
        "menu": general_pages(contents),
        "addresses": addresses,
        "citation": Citation.of_erasebench(addresses.repository),
        "jobs": jobs_of(contents.suites),
        "clear_lead": CLEAR_LEAD,
        "price_of": price_of,
        "reproductions_of": reproductions_of,
        "task_metric": task_metric,
        "shown_interval": shown_interval,
        "emptiest_control": emptiest_control,
    }
