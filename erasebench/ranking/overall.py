"""Rank erasers over several datasets by their mean score.

The datasets are of one *series*: a suite under one profile and protocol. The suite declares which
datasets count, and its results record that. So the counted datasets never depend on which erasers
have run. An eraser that lacks one of them has no overall rank, and does not change any other
eraser's rank.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from erasebench.ranking.estimates import FAILED, NOT_RUN, Estimate
from erasebench.ranking.ranks import assign_ranks, rank_order
from erasebench.ranking.standings import (
    DatasetRanking,
    MethodResults,
    NoRank,
    Section,
    Standing,
    competes,
)
from erasebench.ranking.uncertainty import Interval, average
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import Ranking, Series


@dataclass(frozen=True)
class OverallEntry:
    """One method's standing over all datasets of an overall ranking."""

    #: Its results on one of the datasets, which say what the method is.
    method: MethodResults
    #: Its results on each dataset, in the ranking's order. None where it did not run.
    by_dataset: Sequence[MethodResults | None]
    standing: Standing

    @property
    def competes(self) -> bool:
        """Whether the method may get an overall rank."""
        return competes(self.method, self.standing)

    def mean_of(self, metric: str) -> Estimate:
        """Return the method's mean of a metric over the datasets.

        If a dataset has no value, return that dataset's estimate, which says why.
        """
        means = []
        for results in self.by_dataset:
            estimate = results.estimate(metric) if results else NOT_RUN
            if estimate.mean is None:
                return estimate
            means.append(estimate.mean)
        return Estimate("ok", fmean(means))


@dataclass(frozen=True)
class OverallRanking:
    """The methods of one series, ranked by their mean over some of its datasets."""

    #: The datasets that the mean is over. Each has ranks.
    datasets: Sequence[DatasetRanking]
    #: The series' other datasets: those that do not count, and those that give no rank.
    other_datasets: Sequence[DatasetRanking]
    #: The labels of the datasets that count for the suite's overall rank.
    declared: Sequence[str]
    #: Whether `datasets` are the declared ones. If not, as when a user lacks the files of some, the
    #: table's title must say so.
    is_as_declared: bool
    #: The suite's rules for ranking.
    ranking: Ranking
    #: In the order of a dataset's methods: by section, with the controls first.
    entries: Sequence[OverallEntry]

    @property
    def series(self) -> Series:
        """The suite, profile and protocol of the results."""
        return self.datasets[0].series

    @property
    def budget(self) -> float | None:
        """The leakage within which methods are ranked by retention, if not by their score."""
        return self.datasets[0].budget

    @property
    def leaders(self) -> list[OverallEntry]:
        """The entries that qualify for a rank in the main section, best first."""
        return [
            entry
            for entry in self.entries
            if entry.standing.qualifies and entry.method.section is Section.MAIN
        ]

    @property
    def control(self) -> OverallEntry:
        """The entry of the method that the others are compared with."""
        return next(entry for entry in self.entries if entry.method.label == self.ranking.control)


def rank_overall(
    datasets: Sequence[DatasetRanking], chosen: Sequence[DatasetRanking] | None = None
) -> OverallRanking | None:
    """Rank the methods over the datasets that count. Return None if no dataset has ranks.

    `datasets` holds one version of each dataset of a series. The mean is over the `chosen` ones,
    which by default are those of `counted_datasets`.
    """
    if chosen is None:
        chosen = counted_datasets(datasets)
    covered = [dataset for dataset in chosen if dataset.has_ranks]
    # The paper profile runs other erasers on each dataset, at sizes and budgets of their own.
    if not covered or covered[0].ranking is None or covered[0].series.profile == PAPER_PROFILE:
        return None

    # A failure counts on any dataset, or an eraser could gain by crashing where it is weak.
    failed = failed_methods(datasets)
    methods = {method.label: method for dataset in covered for method in dataset.entrants}
    entries = []
    for method in sorted(
        methods.values(), key=lambda method: (method.record.position, method.label)
    ):
        by_dataset = [dataset.method(method.label) for dataset in covered]
        if method.label in failed:
            standing = Standing(FAILED, no_rank=NoRank.INCOMPLETE)
        else:
            standing = _mean_standing(covered, by_dataset)
        entries.append(OverallEntry(method, by_dataset, standing))
    assign_ranks([(entry.method, entry.standing) for entry in entries])
    entries.sort(key=lambda entry: rank_order(entry.method, entry.standing))

    declared = _declared_labels(datasets)
    matches = [_datasets_for(label, declared, datasets) for label in declared]
    expected: set[DatasetRanking] = set()
    for matching in matches:
        expected.update(dataset for dataset in matching if dataset.has_ranks)
    return OverallRanking(
        datasets=covered,
        other_datasets=[dataset for dataset in datasets if dataset not in covered],
        declared=declared,
        is_as_declared=not declared or (all(matches) and expected == set(covered)),
        ranking=covered[0].ranking,
        entries=entries,
    )


def rank_highlighted(
    datasets: Sequence[DatasetRanking], labels: Collection[str]
) -> OverallRanking | None:
    """Rank the methods over the counted datasets on which most of these erasers have scores.

    This tells an author where their eraser stands even if they lack some of the suite's data.
    """
    wanted = set(labels) - failed_methods(datasets)
    n_scored = {
        dataset: sum(method.is_comparable and method.label in wanted for method in dataset.methods)
        for dataset in datasets
    }
    most = max(n_scored.values(), default=0)
    usable = [dataset for dataset in datasets if dataset.has_ranks and n_scored[dataset] == most]
    counted = [dataset for dataset in usable if dataset in counted_datasets(datasets)]
    return rank_overall(datasets, counted or usable)


def counted_datasets(datasets: Sequence[DatasetRanking]) -> list[DatasetRanking]:
    """Return the datasets of a series that have ranks, and that its suite counts.

    If there is no such dataset, as when a user ran only others, return all that have ranks.
    """
    ranked = [dataset for dataset in datasets if dataset.has_ranks]
    return [dataset for dataset in ranked if _is_counted(dataset, datasets)] or ranked


def failed_methods(datasets: Sequence[DatasetRanking]) -> set[str]:
    """Return the labels of the methods that failed on any of these datasets."""
    labels: set[str] = set()
    for dataset in datasets:
        labels.update(method.label for method in dataset.methods if method.status == "failed")
    return labels


def merit_estimate(dataset: DatasetRanking, method: MethodResults | None) -> Estimate:
    """Return what ranks a method on a dataset: its score, or within a budget its retention."""
    if method is None or method.standing is None or dataset.ranking is None:
        return NOT_RUN
    if dataset.budget is None:
        return method.standing.score
    return method.estimate(dataset.ranking.retention)


def _is_counted(dataset: DatasetRanking, datasets: Sequence[DatasetRanking]) -> bool:
    """Return whether a dataset counts for the overall rank, by the list in its own results.

    `datasets` are all of the series' datasets, against which that list's labels are matched.
    """
    declared = dataset.ranking.datasets if dataset.ranking else ()
    return any(dataset in _datasets_for(label, declared, datasets) for label in declared)


def _declared_labels(datasets: Sequence[DatasetRanking]) -> list[str]:
    """Return the labels of all datasets that these results declare to count.

    Runs at different times may declare different ones. If any dataset counts, only the declarations
    in the results of the counted datasets are used.
    """
    counted = [dataset for dataset in datasets if _is_counted(dataset, datasets)]
    rankings = [dataset.ranking for dataset in counted or datasets if dataset.ranking]
    return list(dict.fromkeys(label for ranking in rankings for label in ranking.datasets))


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


def _mean_standing(
    datasets: Sequence[DatasetRanking], by_dataset: Sequence[MethodResults | None]
) -> Standing:
    """Return a method's standing by its mean over the datasets, without ranks yet.

    It is "incomplete" unless one version of the method has a comparable score on every dataset.
    """
    results = [method for method in by_dataset if method and method.is_comparable]
    # Tuning gives each dataset parameters of its own, so one way of tuning is one version.
    versions = {method.record.tuning or method.record.identity for method in results}
    if len(results) < len(datasets) or len(versions) > 1:
        return Standing(NOT_RUN, no_rank=NoRank.INCOMPLETE)
    estimates = map(merit_estimate, datasets, results)
    mean, margin = average([Interval(merit.mean or 0, merit.margin or 0) for merit in estimates])
    standings = [method.standing for method in results if method.standing]
    is_over = any(standing.no_rank is NoRank.OVER_BUDGET for standing in standings)
    return Standing(
        Estimate("ok", mean, margin=margin),
        merits=[merit for standing in standings for merit in standing.merits],
        no_rank=NoRank.OVER_BUDGET if is_over else None,
        is_baseline=standings[0].is_baseline,
    )
