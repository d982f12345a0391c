"""The figures of the datasets' pages.

They are slow to draw. So each file ends with a fingerprint of what it shows, and is drawn again
only if that has changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from erasebench.errors import Unavailable, needs_extra
from erasebench.log import warn
from erasebench.ranking.standings import DatasetRanking
from erasebench.render.fields import field_of
from erasebench.render.figures.files import families_in, has_figure
from erasebench.render.site.contents import DatasetPage
from erasebench.render.table import ColumnKind, Table
from erasebench.results.digests import digest
from erasebench.version import __version__

# The figure of leakage against the attackers' rows has a line for so many of the best erasers.
_MOST_LINES = 5


@dataclass(frozen=True)
class Drawing:
    """A figure that has not been drawn yet."""

    #: Within the site's folder.
    path: str
    #: The comment that ends its file.
    fingerprint: bytes
    _draw: Callable[[], bytes]

    def svg(self) -> bytes:
        """Draw the figure, and return the content of its file."""
        return self._draw() + self.fingerprint


def drawings(pages: Sequence[DatasetPage]) -> dict[DatasetPage, dict[str, Drawing]]:
    """Return each page's figures by name. Without matplotlib, warn, and no page has any."""
    by_page: dict[DatasetPage, dict[str, Drawing]] = {page: {} for page in pages}
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.by_rows import by_rows
            from erasebench.render.figures.trade_off import trade_off
    except Unavailable as error:
        warn(f"The site has no figures. {error}")
        return by_page

    families = families_in([page.table for page in pages])
    for page in pages:
        if has_figure(page.table):
            draw = partial(
                trade_off, page.table, families, "svg", with_curves=False, is_narrow=True
            )
            shown = _shown_in_trade_off(page.table, families)
            by_page[page]["trade-off"] = _drawing(page, "trade-off", shown, draw)
        curves = _leakage_curves(page.dataset)
        if curves:
            shown = [
                [name, *(f"{rows} {leakage:.3f}" for rows, leakage in curve.items())]
                for name, curve in curves.items()
            ]
            by_page[page]["rows"] = _drawing(page, "rows", shown, partial(by_rows, curves, "svg"))
    return by_page


def _shown_in_trade_off(table: Table, families: Sequence[str]) -> list[list[str]]:
    """Return the texts that a trade-off figure's picture depends on, for its fingerprint.

    Numbers are rounded as in the table, so a change too small to see causes no new drawing.
    """
    columns = table.columns_of(ColumnKind.RANK, ColumnKind.FACTOR)
    shown = []
    for row, method in zip(table.rows, table.methods, strict=True):
        texts = [method.name, str(families.index(method.family))]
        for column in columns:
            field = field_of(row, column, is_compact=True)
            texts += [field.text, field.interval, *(mark.value for mark in field.marks)]
        shown.append(texts)
    return shown


def _leakage_curves(dataset: DatasetRanking) -> dict[str, dict[int, float]]:
    """Return leakage by the attackers' rows for the control and the best erasers, by name.

    The control is the reference method, usually the untouched vectors.
    """
    if dataset.ranking is None or dataset.control is None:
        return {}
    curves = {
        method.name: method.estimate(dataset.ranking.leakage).by_attacker_rows
        for method in (dataset.control, *dataset.leaders[:_MOST_LINES])
    }
    return {name: curve for name, curve in curves.items() if len(curve) > 1}


def _drawing(page: DatasetPage, name: str, shown: object, draw: Callable[[], bytes]) -> Drawing:
    """Return a page's figure with this name. `shown` is whatever its picture depends on."""
    path = f"{page.path.removesuffix('.html')}.{name}.svg"
    return Drawing(path, f"<!-- {digest(__version__, shown)} -->\n".encode(), draw)
