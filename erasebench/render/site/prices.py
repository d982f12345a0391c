"""What using an eraser costs, beyond what its score says."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.text.entries import Entry


@dataclass(frozen=True)
class Price:
    """An eraser's costs, over the datasets that it ran on."""

    #: The eraser with its settings, as --eraser takes it.
    entry: str
    #: The mean share of neighbours that it loses, if retention was measured.
    lost: float | None
    #: On how many datasets its output stays in the input's space, and on how many it leaves it.
    same_space: int
    other_space: int
    stores_rows: bool
    #: The time to fit, and the size of the saved eraser. Each is the least and the most over the
    #: datasets, or None if no result records it.
    seconds: tuple[float, float] | None
    saved_bytes: tuple[float, float] | None


def price_of(results: Iterable[tuple[DatasetRanking, MethodResults]]) -> Price:
    """Sum up the costs of one eraser, from its results on each of some datasets."""
    methods = []
    retentions = []
    times = []
    for dataset, method in results:
        methods.append(method)
        if dataset.ranking:
            retentions.append(method.estimate(dataset.ranking.retention).mean)
        times += [
            method.estimate(metric.label).mean for metric in dataset.metrics if metric.is_timing
        ]
    retained = [retention for retention in retentions if retention is not None]
    record = methods[0].record
    return Price(
        entry=Entry(record.name, record.parameters).label if record.tuning else record.entry,
        lost=max(1 - fmean(retained), 0) if retained else None,
        same_space=sum(method.keeps_space for method in methods),
        # A result without a size may be too old to say which space its output is in.
        other_space=sum(
            not method.keeps_space and method.saved_bytes is not None for method in methods
        ),
        stores_rows=record.stores_rows,
        seconds=_least_and_most(times),
        saved_bytes=_least_and_most(method.saved_bytes for method in methods),
    )


def _least_and_most(values: Iterable[float | None]) -> tuple[float, float] | None:
    """Return the least and the most of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if known else None
