"""Choose the erasers to recommend on some datasets, with or without a limit on leakage.

A high rank is not enough. An eraser *helps* on a dataset if it measurably beats doing nothing
there, and one that helps on only some of the datasets may owe its whole rank to a single one.
Under a limit, erasers go by their retention, as in the second ranking. A dataset *cannot tell* who
meets a limit if its noise floor, the leakage that luck alone can reach, is above that limit.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from erasebench.ranking.budget import BudgetRanking, rank_within_budget
from erasebench.ranking.estimates import Estimate
from erasebench.ranking.overall import OverallEntry, OverallRanking
from erasebench.ranking.paired import paired_lead
from erasebench.ranking.recommendation import beats_doing_nothing
from erasebench.ranking.standings import DatasetRanking, MethodResults, Section
from erasebench.ranking.uncertainty import Interval
from erasebench.results.protocols import PROTOCOL

_MOST_PICKS = 3


@dataclass(frozen=True, eq=False)
class Contender:
    """One eraser in the ranking that advice goes by."""

    entry: OverallEntry
    ranking: OverallRanking

    @property
    def method(self) -> MethodResults:
        """Its results on one of the datasets, which say what the eraser is."""
        return self.entry.method

    @cached_property
    def results(self) -> dict[DatasetRanking, MethodResults]:
        """Its results on each dataset of the ranking."""
        pairs = zip(self.ranking.datasets, self.entry.by_dataset, strict=True)
        return {dataset: method for dataset, method in pairs if method}

    @cached_property
    def helps_on(self) -> list[DatasetRanking]:
        """The datasets on which it measurably beats doing nothing."""
        return [
            dataset
            for dataset, method in self.results.items()
            if dataset.control and beats_doing_nothing(method, dataset.control)
        ]

    @property
    def harms_on(self) -> list[DatasetRanking]:
        """The datasets on which it is clearly worse than doing nothing."""
        return [
            dataset
            for dataset, method in self.results.items()
            if method.standing and method.standing.does_harm
        ]

    @property
    def is_dependable(self) -> bool:
        """Whether it helps on each kind of data, and harms on no dataset."""
        kinds = {dataset.record.modality_name for dataset in self.results}
        helped = {dataset.record.modality_name for dataset in self.helps_on}
        return helped == kinds and not self.harms_on

    @property
    def idle_on(self) -> list[DatasetRanking]:
        """The datasets on which it neither helps nor harms."""
        return [dataset for dataset in self.results if dataset not in self.helps_on + self.harms_on]

    @property
    def highest_bound(self) -> float | None:
        """The highest upper bound on its leakage on any dataset and seed, if it meets the limit."""
        label = self.ranking.ranking.bound
        if label is None or not self.entry.standing.is_proven:
            return None
        bounds = (method.by_seed(label).values() for method in self.results.values())
        return max(bound.value or 0 for by_seed in bounds for bound in by_seed)

    def mean_of(self, metric: str) -> Estimate:
        """Return its mean of a metric over the datasets, with an interval if each has one."""
        mean = self.entry.mean_of(metric)
        intervals = []
        for method in self.results.values():
            estimate = method.estimate(metric)
            if estimate.mean is None or estimate.margin is None:
                return mean
            intervals.append(Interval(estimate.mean, estimate.margin))
        return replace(mean, margin=self.entry.weighting.interval(intervals).margin)

    def highest_of(self, metric: str) -> Estimate:
        """Return its value of a metric on the dataset where that is highest."""
        estimates = (method.estimate(metric) for method in self.results.values())
        return max(estimates, key=lambda estimate: estimate.mean or 0)

    def may_exceed(self, limit: float) -> bool:
        """Return whether the interval of its leakage reaches beyond a limit on any dataset."""
        label = self.ranking.ranking.leakage
        leakages = (method.estimate(label) for method in self.results.values())
        return any(leakage.interval and leakage.interval[1] > limit for leakage in leakages)

    def ties_with(self, other: "Contender") -> bool:
        """Return whether no interval separates the two."""
        return other.method.label in self.entry.standing.tied_with

    @property
    def tied_names(self) -> list[str]:
        """The names of all erasers that it ties with, whether or not they can be recommended."""
        tied = self.entry.standing.tied_with
        return [entry.method.name for entry in self.ranking.entries if entry.method.label in tied]

    def lead_over(self, other: "Contender") -> Interval | None:
        """Return its paired difference from the other, or None if they share no seed."""
        return paired_lead(self.entry.standing, other.entry.standing, self.entry.weighting)


@dataclass(frozen=True, eq=False)
class Advice:
    """The erasers to recommend on the datasets of one overall ranking."""

    #: The ranking by score.
    first: OverallRanking
    #: The ranking within the limit, if there is a limit.
    second: BudgetRanking | None = None

    @property
    def ranking(self) -> OverallRanking | None:
        """The ranking that the advice goes by. None if no dataset can tell who meets the limit."""
        return self.second.overall if self.second else self.first

    @cached_property
    def untouched(self) -> Contender | None:
        """The control, which the erasers are compared with."""
        return Contender(self.ranking.control, self.ranking) if self.ranking else None

    @cached_property
    def qualified(self) -> list[Contender]:
        """The erasers that have a rank, by section and then best first."""
        if self.ranking is None:
            return []
        return [
            Contender(entry, self.ranking)
            for entry in self.ranking.entries
            if entry.standing.qualifies and not entry.method.record.is_control
        ]

    @cached_property
    def recommended(self) -> list[Contender]:
        """All erasers that can be recommended and need no extra labels, best first."""
        return self._recommended_in(Section.MAIN)

    @property
    def picks(self) -> list[Contender]:
        """The best few of the recommended erasers."""
        return self.recommended[:_MOST_PICKS]

    @property
    def leaders(self) -> list[Contender]:
        """The best recommended eraser, followed by all that tie with it."""
        if not self.recommended:
            return []
        best, *others = self.recommended
        return [best, *filter(best.ties_with, others)]

    @property
    def passed_over(self) -> list[Contender]:
        """The erasers that are not recommended, although they stand high or above a pick."""
        in_main = [rival for rival in self.qualified if rival.method.section is Section.MAIN]
        if not self.picks:
            return []
        above = in_main[: max(in_main.index(self.picks[-1]), _MOST_PICKS)]
        picked = {pick.method.record.name for pick in self.picks}
        return _best_of_each(rival for rival in above if rival.method.record.name not in picked)

    @cached_property
    def with_extra_labels(self) -> list[Contender]:
        """The best eraser of each other section, if it stands above all that need no extra labels.

        An oracle is of no use for hiding a concept, since whoever applies it must know the concept.
        """
        sections = [Section.WITH_TASK]
        if not self.first.ranking.rule.hides_concept:
            sections += [Section.ORACLES, Section.ORACLES_WITH_TASK]
        to_beat = _merit(self.picks[0]) if self.picks else 0
        leaders = [best for section in sections for best in self._recommended_in(section)[:1]]
        return [leader for leader in leaders if _merit(leader) > to_beat]

    @property
    def best_proven(self) -> Contender | None:
        """The best recommended eraser whose upper bound meets the limit, if there is one."""
        return next((pick for pick in self.recommended if pick.entry.standing.is_proven), None)

    @property
    def shown(self) -> list[Contender]:
        """The picks, followed by the best proven eraser and any better one with extra labels."""
        proven = [self.best_proven] if self.best_proven else []
        return list(dict.fromkeys([*self.picks, *proven, *self.with_extra_labels]))

    @property
    def is_best_passed_over(self) -> bool:
        """Whether an eraser that is not recommended stands above all that are."""
        return bool(self.picks) and self.picks[0] is not self.qualified[0]

    def over_limit_on(self, contender: Contender) -> dict[DatasetRanking, float]:
        """Return an eraser's leakage on each further dataset where it misses the limit."""
        return self.second.misses_of(contender.method.label) if self.second else {}

    def _recommended_in(self, section: Section) -> list[Contender]:
        """Return a section's erasers that are of use, best first, each in its best setting.

        Those that help on a single dataset, or that fail a whole kind of data, are returned only if
        there are no better ones.
        """
        useful = [
            contender
            for contender in self.qualified
            if contender.method.section is section and self._is_useful(contender)
        ]
        on_several = [contender for contender in useful if len(contender.helps_on) > 1]
        candidates = on_several or useful
        dependable = [contender for contender in candidates if contender.is_dependable]
        return _best_of_each(dependable or candidates)

    def _is_useful(self, contender: Contender) -> bool:
        """Return whether an eraser beats doing nothing, and is not known to miss the limit."""
        assert self.untouched is not None
        # A dataset that does not count only earns a warning, since not every eraser ran there.
        too_noisy = self.second.too_noisy if self.second else {}
        if any(dataset in too_noisy for dataset in self.over_limit_on(contender)):
            return False
        if self.untouched.entry.competes:
            lead = contender.lead_over(self.untouched)
            if lead is None or lead.mean <= lead.margin:
                return False
        return bool(contender.helps_on)


def advice_within(first: OverallRanking, limit: float) -> Advice | None:
    """Return the advice under a limit on leakage, or None if these results can give none.

    They can only if they are ranked by leakage under today's protocol. An earlier protocol
    understates leakage, so a figure of its own does not show that a limit is met.
    """
    if first.series.protocol != PROTOCOL or not first.ranking.rule.hides_concept:
        return None
    datasets = [_with_budget(dataset, limit) for dataset in first.datasets]
    second = rank_within_budget(datasets, first.other_datasets)
    return Advice(first, second) if second else None


def emptiest_control(dataset: DatasetRanking, metric: str) -> MethodResults | None:
    """Return the control that keeps least, if it has this metric, to show what nothing scores."""
    if dataset.ranking is None:
        return None
    retention = dataset.ranking.retention
    controls = [
        method
        for method in dataset.entrants
        if method.record.is_control and method.estimate(metric).mean is not None
        if method is not dataset.control and method.estimate(retention).mean is not None
    ]
    return min(controls, key=lambda method: method.estimate(retention).mean or 0, default=None)


def _with_budget(dataset: DatasetRanking, budget: float) -> DatasetRanking:
    """Return a copy of a ranked dataset, as if its suite had declared this budget."""
    assert dataset.ranking is not None
    return replace(dataset, ranking=dataset.ranking.model_copy(update={"budget": budget}))


def _merit(contender: Contender) -> float:
    """Return what an eraser is ranked by: its mean score, or under a limit its mean retention."""
    return contender.entry.standing.score.mean or 0


def _best_of_each(contenders: Iterable[Contender]) -> list[Contender]:
    """Return only the first setting of each eraser."""
    by_name: dict[str, Contender] = {}
    for contender in contenders:
        by_name.setdefault(contender.method.record.name, contender)
    return list(by_name.values())
