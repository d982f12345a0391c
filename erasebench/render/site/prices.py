"""What using an eraser costs, beyond its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from erasebench.ranking.table import Row, Table
from erasebench.text.entries import Entry


@dataclass(frozen=True)
class Price:
    #: As a flag gives it.
    entry: str
    #: The mean share of neighbours that it loses.
    lost: float | None
    #: On how many datasets its output stays in the input's space, and on how many it leaves it.
    same_space: int
    other_space: int
    stores_rows: bool
    #: The least and the most over the datasets, or nothing.
    seconds: tuple[float, ...]
    saved_bytes: tuple[float, ...]


def price_of(results: Sequence[tuple[Table, Row]]) -> Price:
    eraser, rows = results[0][1].eraser, [row for _, row in results]
    kept = [t.figure(row, t.ranking.retention).mean for t, row in results if t.ranking]
    times = [t.figure(row, e.label).mean for t, row in results for e in t.columns if e.is_timing]
    known = [each for each in kept if each is not None]
    return Price(
        entry=Entry(eraser.name, eraser.parameters).label if eraser.tuning else eraser.entry,
        lost=max(1 - fmean(known), 0) if known else None,
        same_space=sum(row.same_space for row in rows),
        # A result without a size may be too old to tell.
        other_space=sum(not row.same_space and row.saved_bytes is not None for row in rows),
        stores_rows=eraser.stores_rows,
        seconds=_ends(times),
        saved_bytes=_ends([row.saved_bytes for row in rows]),
    )


def price_in(tables: Sequence[Table], label: str) -> Price:
    return price_of([(each, row) for each in tables for row in each.rows if row.label == label])


def _ends(values: Sequence[float | None]) -> tuple[float, ...]:
    known = [each for each in values if each is not None]
    return (min(known), max(known)) if known else ()
