"""Which tables have a figure, and the figures as files."""

from collections.abc import Sequence
from pathlib import Path

from erasebench.errors import Unavailable
from erasebench.files import file_name, replacing
from erasebench.reporting.table import Table

NEEDS_PLOTS = 'Figures need an extra. Run `pip install ".[plots]"` in the erasebench checkout.'


def families(tables: Sequence[Table]) -> list[str]:
    return sorted({row.family for table in tables for row in table.rows})


def has_figure(table: Table) -> bool:
    return table.ranking is not None and not table.breakdown_of


def drawn(table: Table, tables: Sequence[Table], form: str) -> bytes:
    try:
        from erasebench.reporting.figures import trade_off
    except ImportError:
        raise Unavailable(NEEDS_PLOTS) from None
    return trade_off(table, families(tables), form)


def named(tables: Sequence[Table]) -> dict[str, Table]:
    """Those that have a figure, by its file's stem."""
    by_stem: dict[str, Table] = {}
    for table in filter(has_figure, tables):
        sample = table.sample
        stem = "-".join(map(file_name, (sample.suite, sample.profile, sample.dataset.label)))
        if stem in by_stem and sample.data:
            stem += f"-{file_name(sample.data.table_id)}"
        by_stem[stem] = table
    return by_stem


def write_figures(tables: Sequence[Table], folder: Path) -> int:
    """Each as SVG and PDF. Returns how many there are."""
    by_stem = named(tables)
    for stem, table in by_stem.items():
        for form in ("svg", "pdf"):
            content = drawn(table, tables, form)
            with replacing(folder / f"{stem}.{form}") as stream:
                stream.write(content)
    return len(by_stem)
