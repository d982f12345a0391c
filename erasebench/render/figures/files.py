"""Decide which figures a table has, and write them. Only drawing needs the `plots` extra.

A ranked table's figure plots the two *factors* of its score against each other, such as leakage and
retention. A *family* is a kind of method, and has one colour in all figures.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from erasebench.errors import needs_extra
from erasebench.files import file_name, replacing
from erasebench.render.table import ColumnKind, Table

# More curves than this would hide the points, and so get a figure of their own.
_MOST_CURVES = 4


def families_in(tables: Sequence[Table]) -> list[str]:
    """Return the families of the tables' methods, in the order of the suites' lists.

    Colours go by this order, so a family that is added at the end changes no other's colour.
    """
    methods = [method for table in tables for method in table.methods]
    methods.sort(key=lambda method: (method.record.position, method.family))
    return list(dict.fromkeys(method.family for method in methods))


def has_figure(table: Table) -> bool:
    """Return whether the table's score has exactly two factors, and both have a column."""
    ranking = table.datasets[0].ranking if table.datasets else None
    factors = table.columns_of(ColumnKind.FACTOR)
    return ranking is not None and len(ranking.factors) == len(factors) == 2


def draw_figures(table: Table, families: Sequence[str], file_format: str) -> dict[str, bytes]:
    """Return the files of a table's figures, by the suffix for each file's stem.

    The main figure has the suffix "", and one for many trade-off curves has "-curves". Raise
    Unavailable if the table has figures, and matplotlib is not installed.
    """
    if not has_figure(table):
        return {}
    with needs_extra("plots", "Figures need"):
        from erasebench.render.figures.curve_panels import curve_panels
        from erasebench.render.figures.trade_off import trade_off
    has_few_curves = len(table.curves) <= _MOST_CURVES
    figures = {"": trade_off(table, families, file_format, with_curves=has_few_curves)}
    if not has_few_curves:
        figures["-curves"] = curve_panels(table, families, file_format)
    return figures


def trade_off_svg(points: Mapping[str, tuple[float, float]]) -> str:
    """Return an <svg> element of some named points, each of which is a leakage and a retention.

    Raise Unavailable if matplotlib is not installed.
    """
    with needs_extra("plots", "Figures need"):
        from erasebench.render.figures.trade_off import leakage_against_retention
    document = leakage_against_retention(points).decode()
    return document[document.index("<svg") :]


def write_figures(tables: Sequence[Table], folder: Path) -> int:
    """Write each table's figures as SVG and as PDF, and return how many figures there are."""
    families = families_in(tables)
    stems = set()
    for stem, table in _by_stem(tables).items():
        for file_format in ("svg", "pdf"):
            for ending, content in draw_figures(table, families, file_format).items():
                stems.add(stem + ending)
                with replacing(folder / f"{stem}{ending}.{file_format}") as stream:
                    stream.write(content)
    return len(stems)


def _by_stem(tables: Sequence[Table]) -> dict[str, Table]:
    """Return the tables that have figures, by a file name that tells each from the others."""
    protocols = {dataset.series.protocol for table in tables for dataset in table.datasets}
    by_stem = {}
    for table in filter(has_figure, tables):
        result = table.datasets[0].newest
        stem = "-".join(map(file_name, (result.suite, result.profile, result.dataset.label)))
        if len(protocols) > 1:
            stem += f"-protocol-{result.protocol}"
        if stem in by_stem and result.data:
            stem += f"-{file_name(result.data.table_id)}"
        by_stem[stem] = table
    return by_stem
