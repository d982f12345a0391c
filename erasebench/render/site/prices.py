"""What using an eraser costs, beyond what its score says."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.text.entries import Entry


@dataclass(frozen=True)
class Price:
    """An eraser's costs, over the datasets that it ran on."""

    #: The eraser with its settings, as --eraser takes it.
    entry: str
    #: The names of the datasets on which its output always stays in the input's space, and of those
    #: on which it leaves that space in any run.
    same_space: Sequence[str]
    other_space: Sequence[str]
    stores_rows: bool
    #: The time to fit, and the size of the saved eraser. Each is the least and the most over the
    #: datasets, or None if no result records it.
    seconds: tuple[float, float] | None
    saved_bytes: tuple[float, float] | None


def price_of(results: Iterable[tuple[DatasetRanking, MethodResults]]) -> Price:
    """Sum up the costs of one eraser, from its results on each of some datasets."""
    methods = []
    times = []
    keeps_space: dict[str, bool] = {}
    for dataset, method in results:
        methods.append(method)
        times += [
            method.estimate(metric.label).mean for metric in dataset.metrics if metric.is_timing
        ]
        # A result without a size may be too old to say which space its output is in.
        if method.keeps_space or method.saved_bytes is not None:
            name = dataset.record.name
            keeps_space[name] = method.keeps_space and keeps_space.get(name, True)
    record = methods[0].record
    # The entry lacks the parameters that tuning or a trade-off curve has set.
    is_as_entered = record.label == record.entry
    return Price(
        entry=record.entry if is_as_entered else Entry(record.name, record.parameters).label,
        same_space=[name for name, is_kept in keeps_space.items() if is_kept],
        other_space=[name for name, is_kept in keeps_space.items() if not is_kept],
        stores_rows=record.stores_rows,
        seconds=_least_and_most(times),
        saved_bytes=_least_and_most(method.saved_bytes for method in methods),
    )


def _least_and_most(values: Iterable[float | None]) -> tuple[float, float] | None:
    """Return the least and the most of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if known else None
