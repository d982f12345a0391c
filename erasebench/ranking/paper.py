"""Find the results that belong in a paper's table, which has methods down and datasets across.

A *stand-in* is a dataset of the same kind, which fills the columns of one that has no results. A
*control* is a point of reference, such as the untouched vectors, and no real eraser.
"""

from collections.abc import Sequence

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.results.paper import PAPER_PROFILE, Paper, PaperTable


def source_for(
    name: str, paper: Paper, table: PaperTable, datasets: Sequence[DatasetRanking]
) -> DatasetRanking | None:
    """Return the results that fill the columns of the paper's dataset `name`, if any do.

    The dataset's own results win if any eraser but the controls has a value. Otherwise the results
    that fill most rows win, and then those whose dataset the suite lists first for this name.
    """
    candidates = paper.candidates_for(name)

    def value_counts(dataset: DatasetRanking) -> dict[MethodResults, int]:
        """Return how many of the table's metrics each method has a value for, if it has any."""
        counts = {
            method: sum(method.estimate(metric).mean is not None for metric in table.columns[name])
            for method in dataset.methods
        }
        return {method: count for method, count in counts.items() if count}

    def preference(dataset: DatasetRanking) -> tuple[bool, int, int, bool, int]:
        """Return a key that is highest for the results to use."""
        record = dataset.newest.dataset
        counts = value_counts(dataset)
        erasers = {method.record.entry for method in counts if not method.record.is_control}
        return (
            record.name == name and bool(erasers),
            len(erasers & table.rows.keys()),
            -candidates.index(record.name),
            record.label == record.name,  # It ran without parameters of the user's.
            sum(counts.values()),
        )

    usable = [
        dataset
        for dataset in datasets
        if dataset.newest.dataset.name in candidates and value_counts(dataset)
    ]
    return max(usable, key=preference, default=None)


def method_for(label: str, dataset: DatasetRanking) -> MethodResults | None:
    """Return the results of the eraser with this label, or else those of its tuned form, or None.

    A tuned form that was fitted on a finder's guesses (its `guide`), and not on labels, is not
    used. In the paper profile the tuned form comes first, since the paper searched too.
    """
    tuned_forms = (
        method
        for method in dataset.entrants
        if method.record.tuning and method.record.entry == label and not method.record.guide
    )
    tuned = next(tuned_forms, None)
    if tuned and dataset.series.profile == PAPER_PROFILE:
        return tuned
    return dataset.method(label) or tuned
