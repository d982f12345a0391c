"""Fill the site's templates."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from markupsafe import Markup, escape

from erasebench.ranking.table import Table
from erasebench.render import layout
from erasebench.render.bibliography import references
from erasebench.render.html import command_of, templates
from erasebench.render.sheet import Sheet
from erasebench.render.site import grids
from erasebench.render.site.contents import (
    CHEAT,
    Contents,
    DatasetPage,
    entrants,
    leaders,
    score_name,
)
from erasebench.render.site.figures import Drawing
from erasebench.render.site.prices import price_in, price_of
from erasebench.text.entries import written_value
from erasebench.text.wording import duration
from erasebench.version import __version__

INDEX = "index.html"


def render(
    contents: Contents,
    papers: Sequence[Table],
    sheets: Sequence[Sheet],
    figures: Mapping[DatasetPage, Mapping[str, Drawing]],
) -> dict[str, str]:
    """Each file's text, by its path."""
    environment = templates("site/templates")
    environment.filters |= {
        "prose": _prose,
        "breakable": grids.breakable,
        "quoted": shlex.quote,
        "written": written_value,
        "references": lambda citation: references(re.sub("[{}]", "", citation)),
        "seconds": _seconds,
        "bytes": lambda ends: _span(ends, _size),
    }
    helpers = (command_of, entrants, leaders, price_in, price_of, score_name)
    environment.globals |= {each.__name__: each for each in helpers}
    environment.globals |= {"grids": grids, "layout": layout}
    environment.globals |= {"site": contents, "papers": papers, "sheets": sheets}
    environment.globals |= {"cheat": CHEAT, "version": __version__}
    wanted = {
        INDEX: True,
        "leaderboards.html": contents.series,
        "paper.html": papers,
        "methods.html": contents.methods,
        "finders.html": sheets,
        "red-team.html": contents.red_team,
        "protocol.html": True,
    }
    environment.globals["menu"] = menu = [name for name, reason in wanted.items() if reason]

    def page(template: str, path: str, **values: Any) -> tuple[str, str]:
        root = "../" * path.count("/")
        return path, environment.get_template(template).render(path=path, root=root, **values)

    return dict(
        [
            *(page(name, name) for name in (*menu, "site.css")),
            *(page("ranking.html", each.path, series=each) for each in contents.series),
            *(page("dataset.html", e.path, page=e, figures=figures[e]) for e in contents.datasets),
            *(page("method.html", each.path, method=each) for each in contents.methods.values()),
        ]
    )


def _prose(text: str) -> Markup:
    """Words in backticks are code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _span(ends: Iterable[float], written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(written, ends)))


def _seconds(ends: Sequence[float]) -> str:
    if max(ends) < 1:
        return "under 1 s"
    return f"up to {duration(max(ends))}" if min(ends) < 1 else _span(ends, duration)


def _size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 999_500 else f"{max(count / 1e3, 1):.0f} kB"
