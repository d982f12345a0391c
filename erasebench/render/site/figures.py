"""The figures of a dataset's page. They are slow to draw, so each has a mark of what it shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from erasebench.errors import Unavailable, needs_extra
from erasebench.log import warn
from erasebench.ranking.table import Table
from erasebench.render.figures import plotting
from erasebench.render.site import grids
from erasebench.render.site.contents import DatasetPage, leaders
from erasebench.results.digests import digest
from erasebench.version import __version__

_MOST_LINES = 5


@dataclass(frozen=True)
class Drawing:
    path: str
    #: Its file ends with this.
    mark: bytes
    draw: Callable[[], bytes]


def drawings(pages: Sequence[DatasetPage]) -> dict[DatasetPage, dict[str, Drawing]]:
    """For each page, by the figure's name."""
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.by_rows import by_rows
            from erasebench.render.figures.trade_off import trade_off
    except Unavailable as error:
        warn(f"The site has no figures. {error}")
        return {page: {} for page in pages}
    families, found = plotting.families([page.table for page in pages]), {}
    for page in pages:
        table, made = page.table, dict[str, Drawing]()
        if plotting.has_figure(table):
            cells = [each.cells for each in grids.ranking(table)[0]]
            names = [(row.shown, families.index(row.family)) for row in table.rows]
            draw = partial(trade_off, table, families, "svg", with_curves=False, is_narrow=True)
            made["trade-off"] = _drawing(page, "trade-off", [cells, names], draw)
        if curves := _curves(table):
            rounded = [(name, [f"{n} {v:.3f}" for n, v in e.items()]) for name, e in curves.items()]
            made["rows"] = _drawing(page, "rows", rounded, partial(by_rows, curves, "svg"))
        found[page] = made
    return found


def _curves(table: Table) -> dict[str, dict[int, float]]:
    """Of the control, and of the best erasers."""
    control = [e for e in table.rows if table.ranking and e.label == table.ranking.control]
    curves = {e.shown: grids.curve_of(table, e) for e in (*control, *leaders(table)[:_MOST_LINES])}
    return {name: curve for name, curve in curves.items() if len(curve) > 1}


def _drawing(page: DatasetPage, name: str, shown: object, draw: Callable[[], bytes]) -> Drawing:
    mark = f"<!-- {digest(__version__, shown)} -->\n".encode()
    return Drawing(f"{page.path.removesuffix('.html')}.{name}.svg", mark, lambda: draw() + mark)
