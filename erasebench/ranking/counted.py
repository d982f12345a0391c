"""Tell which datasets count for an overall ranking.

The suite declares them, and its results record that. So the counted datasets never depend on which
erasers have run. The `datasets` of each function here are all those of one *series*: a suite under
one profile and protocol.
"""

from collections.abc import Collection, Sequence

from erasebench.ranking.standings import DatasetRanking


def counted_datasets(datasets: Sequence[DatasetRanking]) -> list[DatasetRanking]:
    """Return the datasets of a series that have ranks, and that its suite counts.

    If there is no such dataset, as when a user ran only others, return all that have ranks.
    """
    ranked = [dataset for dataset in datasets if dataset.has_ranks]
    return [dataset for dataset in ranked if _is_counted(dataset, datasets)] or ranked


def uncounted_datasets(datasets: Sequence[DatasetRanking]) -> list[DatasetRanking]:
    """Return the datasets that have ranks, but are missing from the list in their own results."""
    if not declared_labels(datasets):
        return []
    return [
        dataset for dataset in datasets if dataset.has_ranks and not _is_counted(dataset, datasets)
    ]


def declared_labels(datasets: Sequence[DatasetRanking]) -> list[str]:
    """Return the labels of all datasets that these results declare to count.

    Runs at different times may declare different ones. If any dataset counts, only the declarations
    in the results of the counted datasets are used.
    """
    counted = [dataset for dataset in datasets if _is_counted(dataset, datasets)]
    rankings = [dataset.ranking for dataset in counted or datasets if dataset.ranking]
    return list(dict.fromkeys(label for ranking in rankings for label in ranking.datasets))


def are_as_declared(chosen: Sequence[DatasetRanking], datasets: Sequence[DatasetRanking]) -> bool:
    """Return whether every declared dataset has results, and `chosen` are those that have ranks."""
    declared = declared_labels(datasets)
    if not declared:
        return True
    matches = [_datasets_for(label, declared, datasets) for label in declared]
    expected = {dataset for matching in matches for dataset in matching if dataset.has_ranks}
    return all(matches) and expected == set(chosen)


def _is_counted(dataset: DatasetRanking, datasets: Sequence[DatasetRanking]) -> bool:
    """Return whether a dataset counts for the overall rank, by the list in its own results.

    `datasets` are all of the series' datasets, against which that list's labels are matched.
    """
    declared = dataset.ranking.datasets if dataset.ranking else ()
    return any(dataset in _datasets_for(label, declared, datasets) for label in declared)


def _datasets_for(
    label: str, declared: Collection[str], datasets: Sequence[DatasetRanking]
) -> list[DatasetRanking]:
    """Return the dataset with a declared label, or else those with its name and other parameters.

    A label is a name with any parameters. A profile's encoders and a user's flags both add
    parameters to the label that a suite gives. A dataset that has another of the `declared` labels
    is never returned.
    """
    exact = [dataset for dataset in datasets if dataset.newest.dataset_entry == label]
    if exact:
        return exact
    name = label.partition(":")[0]  # A label is NAME, or NAME:PARAMETERS.
    return [
        dataset
        for dataset in datasets
        if dataset.newest.dataset.name == name and dataset.newest.dataset_entry not in declared
    ]
