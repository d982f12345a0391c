"""Rank erasers over several datasets by their mean score, overall and for each kind of data.

The datasets are of one *series*: a suite under one profile and protocol. The suite declares which
of them count. An eraser that lacks one of those has no overall rank, and does not change any other
eraser's rank. A dataset's *modality* is its kind of data, such as words or images. The overall
score is the mean over the modalities of the mean within each.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from erasebench.ranking.counted import are_as_declared, counted_datasets, declared_labels
from erasebench.ranking.estimates import FAILED, NOT_RUN, Estimate
from erasebench.ranking.grouping import group_by
from erasebench.ranking.ranks import assign_ranks, rank_order
from erasebench.ranking.standings import (
    DatasetRanking,
    MethodResults,
    NoRank,
    Section,
    Standing,
    competes,
)
from erasebench.ranking.uncertainty import Interval
from erasebench.ranking.weighting import Weighting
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
    weighting: Weighting

    @property
    def competes(self) -> bool:
        """Whether the method may get an overall rank."""
        return competes(self.method, self.standing)

    @property
    def score_at_defaults(self) -> Estimate | None:
        """A tuned eraser's mean score at its default parameters, if every dataset has one."""
        scores = [results.score_at_defaults if results else None for results in self.by_dataset]
        means = [score.mean for score in scores if score and score.mean is not None]
        if len(means) < len(scores):
            return None
        return Estimate("ok", self.weighting.mean(means))

    def mean_of(self, metric: str) -> Estimate:
        """Return the method's mean of a metric over the datasets, weighted as its score is.

        If a dataset has no value, return that dataset's estimate, which says why.
        """
        means = []
        for results in self.by_dataset:
            estimate = results.estimate(metric) if results else NOT_RUN
            if estimate.mean is None:
                return estimate
            means.append(estimate.mean)
        return Estimate("ok", self.weighting.mean(means))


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

    @cached_property
    def by_modality(self) -> dict[str, "OverallRanking"]:
        """The ranking on each modality's datasets alone. It is empty if there is only one modality.

        A gap or a failure in another modality does not cost a method its rank in this one.
        """
        covered = group_by(self.datasets, lambda dataset: dataset.record.modality_name)
        if len(covered) == 1:
            return {}
        others = group_by(self.other_datasets, lambda dataset: dataset.record.modality_name)
        rankings = {}
        for modality, chosen in covered.items():
            ranking = rank_overall([*chosen, *others.get(modality, [])], chosen)
            assert ranking is not None  # Every chosen dataset has ranks.
            # Only the whole series can tell whether a dataset that counts is missing.
            rankings[modality] = replace(
                ranking, declared=self.declared, is_as_declared=self.is_as_declared
            )
        return rankings

    def entry(self, label: str) -> OverallEntry | None:
        """Return the entry of the method with this label, if it ran on any of the datasets."""
        return next((entry for entry in self.entries if entry.method.label == label), None)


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
    weighting = Weighting.of([dataset.record for dataset in covered])
    entries = []
    for method in sorted(
        methods.values(), key=lambda method: (method.record.position, method.label)
    ):
        by_dataset = [dataset.method(method.label) for dataset in covered]
        if method.label in failed:
            standing = Standing(FAILED, no_rank=NoRank.INCOMPLETE)
        else:
            standing = _mean_standing(covered, by_dataset, weighting)
        entries.append(OverallEntry(method, by_dataset, standing, weighting))
    assign_ranks([(entry.method, entry.standing) for entry in entries], weighting)
    entries.sort(key=lambda entry: rank_order(entry.method, entry.standing, weighting))

    return OverallRanking(
        datasets=covered,
        other_datasets=[dataset for dataset in datasets if dataset not in covered],
        declared=declared_labels(datasets),
        is_as_declared=are_as_declared(covered, datasets),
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


def _mean_standing(
    datasets: Sequence[DatasetRanking],
    by_dataset: Sequence[MethodResults | None],
    weighting: Weighting,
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
    intervals = [Interval(merit.mean or 0, merit.margin or 0) for merit in estimates]
    mean, margin = weighting.interval(intervals)
    standings = [method.standing for method in results if method.standing]
    # To meet a budget over all datasets, a method must meet it on each.
    reasons = {standing.no_rank for standing in standings}
    misses = [reason for reason in (NoRank.OVER_BUDGET, NoRank.CANNOT_TELL) if reason in reasons]
    return Standing(
        Estimate("ok", mean, margin=margin),
        merits=[merit for standing in standings for merit in standing.merits],
        no_rank=misses[0] if misses else None,
        is_baseline=standings[0].is_baseline,
        is_proven=all(standing.is_proven for standing in standings),
    )
