"""Which figures a table has, and the figures as files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from erasebench.errors import needs_extra
from erasebench.files import file_name, replacing
from erasebench.ranking.table import Table

# More than these would hide the points, and get a figure of their own.
_MOST_CURVES = 4


def families(tables: Sequence[Table]) -> list[str]:
    """In the suites' order, so that a new eraser's family changes no other's look."""
    rows = [row for table in tables for row in table.rows]
    rows.sort(key=lambda row: (row.eraser.position, row.family))
    return [*dict.fromkeys(row.family for row in rows)]


def has_figure(table: Table) -> bool:
    factors = table.ranking.factors if table.ranking else ()
    labels = {each.label for each in table.columns}
    return len(factors) == 2 and not table.breakdown_of and {*factors} <= labels


def drawn(table: Table, tables: Sequence[Table], form: str) -> dict[str, bytes]:
    """One table's figures, by the ending of their files' stems."""
    if not has_figure(table):
        return {}
    with needs_extra("plots", "Figures need"):
        from erasebench.render.figures.curve_panels import curve_panels
        from erasebench.render.figures.trade_off import trade_off
    has_few = len(table.curves) <= _MOST_CURVES
    figures = {"": trade_off(table, families(tables), form, with_curves=has_few)}
    if not has_few:
        figures["-curves"] = curve_panels(table, families(tables), form)
    return figures


def all_drawn(tables: Sequence[Table], form: str) -> Iterator[tuple[str, bytes]]:
    """Each figure with its file's stem."""
    stems: set[str] = set()
    is_mixed = len({table.sample.protocol for table in tables}) > 1
    for table in tables:
        sample = table.sample
        stem = "-".join(map(file_name, (sample.suite, sample.profile, sample.dataset.label)))
        stem += f"-protocol-{sample.protocol}" if is_mixed else ""
        if stem in stems and sample.data:
            stem += f"-{file_name(sample.data.table_id)}"
        for ending, content in drawn(table, tables, form).items():
            stems.add(stem)
            yield stem + ending, content


def write_figures(tables: Sequence[Table], folder: Path) -> int:
    """Each as SVG and PDF. Returns how many there are."""
    stems = set()
    for form in ("svg", "pdf"):
        for stem, content in all_drawn(tables, form):
            stems.add(stem)
            with replacing(folder / f"{stem}.{form}") as stream:
                stream.write(content)
    return len(stems)
