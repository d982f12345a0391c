"""Decide which figures a table has, and write them as files.

A ranked table's figure plots the two *factors* of its score against each other, such as leakage and
retention. A *trade-off curve* is one eraser at several values of a parameter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from erasebench.errors import needs_extra
from erasebench.files import file_name, replacing
from erasebench.render.fields import one_line
from erasebench.render.figures.curve_panels import curve_panels
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.picture import Picture
from erasebench.render.figures.plot import Plot
from erasebench.render.figures.sheet import panel_sheet, plot_sheet
from erasebench.render.figures.trade_off import TradeOff, dataset_trade_off
from erasebench.render.html import template
from erasebench.render.table import ColumnKind, Table

# More curves than this would hide the points, and so get a figure of their own.
_MOST_CURVES = 4


@dataclass(frozen=True)
class TableFigures:
    """The figures of one dataset's table."""

    title: str
    trade_off: TradeOff
    #: A plot for each trade-off curve, if there are too many for the main figure.
    panels: Sequence[Plot]

    def sheets(self) -> dict[str, Picture]:
        """Return a sheet for each figure, by the ending of its file's stem."""
        sheets = {"": plot_sheet(self.title, self.trade_off.plot)}
        if self.trade_off.task_plot:
            sheets["-task"] = plot_sheet(self.title, self.trade_off.task_plot)
        if self.panels:
            sheets["-curves"] = panel_sheet(self.title, self.panels)
        return sheets

    def svg(self) -> bytes:
        """Return the main figure as an SVG file."""
        return as_svg(plot_sheet(self.title, self.trade_off.plot), self.title)


def figures_of(tables: Sequence[Table]) -> list[TableFigures | None]:
    """Return each table's figures, or None for a table that has none.

    An eraser looks the same in all of them, and whichever rows the tables were narrowed to.
    """
    datasets = [dataset for table in tables for dataset in table.datasets]
    looks = Looks(method for dataset in datasets for method in dataset.methods)
    return [_figures_of(table, looks) for table in tables]


def as_svg(picture: Picture, title: str) -> bytes:
    """Return the content of an SVG file, in which pointing at a marker names it."""
    return template("plot.svg").render(picture=picture, title=title).encode()


def write_figures(tables: Sequence[Table], folder: Path) -> int:
    """Write each table's figures as SVG and as PDF, and return how many figures there are.

    Raise Unavailable if there are any, and matplotlib is not installed.
    """
    count = 0
    for stem, figures in _by_stem(tables).items():
        with needs_extra("plots", "Figures as PDF need"):
            from erasebench.render.figures.pdf import as_pdf
        for ending, sheet in figures.sheets().items():
            count += 1
            for suffix, content in (("svg", as_svg(sheet, figures.title)), ("pdf", as_pdf(sheet))):
                with replacing(folder / f"{stem}{ending}.{suffix}") as stream:
                    stream.write(content)
    return count


def _figures_of(table: Table, looks: Looks) -> TableFigures | None:
    """Return the figures of a dataset's table, if both factors of its score have a column."""
    if len(table.datasets) != 1 or len(table.columns_of(ColumnKind.FACTOR)) != 2:
        return None
    has_few_curves = len(table.curves) <= _MOST_CURVES
    entrants = [method for method in table.methods if method.is_entrant]
    curves = table.curves if has_few_curves else None
    trade_off = dataset_trade_off(table.datasets[0], entrants, looks, curves)
    if trade_off is None:
        return None
    panels = [] if has_few_curves else curve_panels(table, looks)
    return TableFigures(one_line(table.caption.title), trade_off, panels)


def _by_stem(tables: Sequence[Table]) -> dict[str, TableFigures]:
    """Return the tables' figures, by a file name that tells each table from the others."""
    protocols = {dataset.series.protocol for table in tables for dataset in table.datasets}
    by_stem = {}
    for table, figures in zip(tables, figures_of(tables), strict=True):
        if figures is None:
            continue
        result = table.datasets[0].newest
        stem = "-".join(map(file_name, (result.suite, result.profile, result.dataset.label)))
        if len(protocols) > 1:
            stem += f"-protocol-{result.protocol}"
        if stem in by_stem and result.data:
            stem += f"-{file_name(result.data.table_id)}"
        by_stem[stem] = figures
    return by_stem
