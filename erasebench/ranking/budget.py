"""The second ranking: who keeps most, among the erasers whose leakage is within the suite's budget.

The first ranking goes by a score in which retention can make up for leakage. This one is for
readers who need the concept gone. It applies the rule of `--max-leakage` to the first ranking's
erasers and datasets. But nobody qualifies by luck: a *noise floor* is the leakage that luck alone
can reach, and a leakage whose floor is above the budget cannot show that the budget is met.

An eraser may meet the budget only at another setting, so the points of its trade-off curve compete
too. Each is a row of its own, and no code picks one of them to stand for the eraser.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from erasebench.ranking.gate import subject_of
from erasebench.ranking.overall import OverallEntry, OverallRanking, rank_overall
from erasebench.ranking.readings import deciding_reading, readings_in
from erasebench.ranking.scores import leakage_against_limit, standing_of, standing_within_budget
from erasebench.ranking.settings import at_limit
from erasebench.ranking.standings import DatasetRanking, MethodResults, NoRank, Section
from erasebench.ranking.uncertainty import TIE
from erasebench.results.paper import PAPER_PROFILE


@dataclass(frozen=True)
class BudgetRanking:
    """The erasers of one or more datasets, by their mean retention within a budget on each."""

    budget: float
    #: The ranking over the datasets that can tell who meets the budget. None if there is none.
    overall: OverallRanking | None
    #: The datasets that cannot tell, each with its noise floor.
    too_noisy: dict[DatasetRanking, float]
    #: The labels of the methods that are points of trade-off curves.
    curve_points: frozenset[str]

    @property
    def contenders(self) -> list[OverallEntry]:
        """The erasers that have comparable results on every dataset, whatever their leakage."""
        entries = self.overall.entries if self.overall else []
        return [entry for entry in entries if entry.competes and entry.standing.merits]

    @property
    def qualified(self) -> list[OverallEntry]:
        """The erasers that meet the budget on every dataset: by section, and then best first."""
        return [entry for entry in self.contenders if entry.standing.qualifies]

    @property
    def nearest(self) -> OverallEntry | None:
        """The contender with the lowest `highest_leakage`, of the main section if that has any."""
        return min(
            self.contenders,
            key=lambda entry: (
                entry.method.section is not Section.MAIN,
                self.highest_leakage(entry),
            ),
            default=None,
        )

    def highest_leakage(self, entry: OverallEntry) -> float:
        """Return the highest of the figures that a contender's datasets compare with the budget."""
        assert self.overall is not None
        ranking = self.overall.ranking
        return max(leakage_against_limit(method, ranking) for method in entry.by_dataset if method)

    def misses_of(self, label: str) -> dict[DatasetRanking, float]:
        """Return an eraser's leakage on each dataset outside the ranking where it is over budget.

        Those are datasets that do not count, or that cannot tell who meets the budget. A leakage
        above even their noise floor still shows that this eraser does not.
        """
        if self.overall is None:
            return {}
        ranking = self.overall.ranking
        leakages = {}
        for dataset in self.overall.other_datasets:
            listed = dataset.method(label)
            method = at_limit(listed, self.budget) if listed else None
            if method is None or method.estimate(ranking.leakage).mean is None:
                continue
            leakage = leakage_against_limit(method, ranking)
            if leakage > max(self.budget, method.estimate(ranking.leakage).floor or 0):
                leakages[dataset] = leakage
        return leakages

    def worst_part(self, entry: OverallEntry) -> str:
        """Name the class or range behind a contender's `highest_leakage`, or "" if it is none."""
        assert self.overall is not None
        ranking = self.overall.ranking
        methods = filter(None, entry.by_dataset)
        method = max(methods, key=lambda method: leakage_against_limit(method, ranking))
        scores = method.by_seed(ranking.leakage).values()
        if (
            leakage_against_limit(method, ranking) - (method.estimate(ranking.leakage).mean or 0)
            < TIE
        ):
            return ""
        part = deciding_reading(chain.from_iterable(readings_in(score.details) for score in scores))
        return subject_of(part) if part else ""


def rank_within_budget(
    datasets: Sequence[DatasetRanking], other_datasets: Sequence[DatasetRanking] = ()
) -> BudgetRanking | None:
    """Rank the erasers over these datasets within their suite's budget, or return None.

    There is no such ranking unless every dataset has ranks and records the same budget. Nor is
    there one if the user's own limit on leakage has already decided the first ranking. A failure on
    one of the series' `other_datasets` costs an eraser its rank, as in the first ranking.
    """
    budgets = {_budget_of(dataset) for dataset in datasets}
    if len(budgets) != 1:
        return None
    [budget] = budgets
    if budget is None:
        return None

    floors = {dataset: _noise_floor(dataset, dataset.control) for dataset in datasets}
    too_noisy = {dataset: floor for dataset, floor in floors.items() if floor > budget}
    telling = [_within_budget(dataset, budget) for dataset in datasets if dataset not in too_noisy]
    overall = rank_overall([*telling, *too_noisy, *other_datasets], chosen=telling)
    methods = [method for dataset in datasets for method in dataset.methods]
    curve_points = frozenset(method.label for method in methods if method.record.curve)
    return BudgetRanking(budget, overall, too_noisy, curve_points)


def second_ranking_of(first: OverallRanking) -> BudgetRanking | None:
    """Return the ranking within the suite's budget, on the datasets of an overall ranking."""
    return rank_within_budget(first.datasets, first.other_datasets)


def _budget_of(dataset: DatasetRanking) -> float | None:
    """Return the budget of the dataset's second ranking, or None if it gets none."""
    if dataset.ranking is None or dataset.budget is not None or not dataset.has_ranks:
        return None
    if dataset.series.profile == PAPER_PROFILE:  # It only fills a paper's tables.
        return None
    return dataset.ranking.budget


def _noise_floor(dataset: DatasetRanking, method: MethodResults | None) -> float:
    """Return the noise floor of a method's leakage on a ranked dataset.

    The control's is the dataset's own, so that no result that someone adds can silence a table.
    """
    assert dataset.ranking is not None
    assert method is not None
    return method.estimate(dataset.ranking.leakage).floor or 0


def _within_budget(dataset: DatasetRanking, budget: float) -> DatasetRanking:
    """Return a copy of the dataset, whose comparable methods are judged against the budget."""
    assert dataset.ranking is not None
    methods = []
    for listed in dataset.methods:
        method = _as_entrant(dataset, listed, budget)
        standing = method.standing
        if standing and standing.merits:
            standing = standing_within_budget(method, dataset.ranking, standing.score, budget)
            # Floors differ a little between erasers. A proof does not depend on the attackers'.
            may_be_luck = _noise_floor(dataset, method) > budget and not standing.is_proven
            if may_be_luck and standing.no_rank is None:
                standing.no_rank = NoRank.CANNOT_TELL
        methods.append(replace(method, standing=standing))
    return replace(dataset, methods=methods, budget=budget)


def _as_entrant(dataset: DatasetRanking, method: MethodResults, budget: float) -> MethodResults:
    """Return the method as it competes within the budget.

    A tuned eraser has the setting that was chosen for that, and a point of an eraser's curve is an
    eraser of its own.
    """
    entrant = at_limit(method, budget)
    if method.record.curve and not method.record.is_control:
        entrant = replace(method, record=method.record.model_copy(update={"curve": None}))
    if entrant is not method:
        assert dataset.ranking is not None
        assert dataset.control is not None
        entrant.standing = standing_of(dataset, dataset.ranking, entrant, dataset.control)
    return entrant
