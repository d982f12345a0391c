"""The front page's three questions, and the results that answer each combination of choices.

A visitor chooses a *job*, such as hiding a class; a kind of data, which the results call its
*modality*; and a limit on leakage. A *series* is a suite under one profile and protocol.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from erasebench.files import file_name
from erasebench.ranking.advice import Advice, advice_within
from erasebench.ranking.grouping import group_by
from erasebench.ranking.overall import OverallRanking, rank_overall
from erasebench.ranking.standings import DatasetRanking
from erasebench.render.site.contents import SuitePage

#: The limits on leakage that a visitor can choose, besides any budget of the job's suite.
_LIMITS = (0.5, 0.3, 0.1)
# An uncounted dataset gives no advice unless so many erasers ran on it.
_FEWEST_RIVALS = 3


@dataclass(frozen=True)
class Answer:
    """The advice for one job, kind of data and limit."""

    #: None for no limit.
    limit: float | None
    #: The series that the advice rests on. Both are None if no results can tell.
    suite: SuitePage | None = None
    advice: Advice | None = None


@dataclass(frozen=True)
class Case:
    """One job on one kind of data, with an answer for each limit."""

    #: Empty for all kinds of data together.
    modality: str
    #: The first has no limit.
    answers: Sequence[Answer]

    @property
    def key(self) -> str:
        """The word for this kind of data in a page's address."""
        return file_name(self.modality.replace(" ", "-")) if self.modality else "any"

    @property
    def answers_by_suite(self) -> dict[SuitePage | None, list[Answer]]:
        """The answers that rest on each series. They share a figure."""
        return group_by(self.answers, lambda answer: answer.suite)


@dataclass(frozen=True, eq=False)
class Job:
    """What one suite measures, such as how well erasers hide a class."""

    #: The suite's series that rank erasers, with the most informative first.
    suites: Sequence[SuitePage]

    @property
    def suite(self) -> SuitePage:
        """The most informative series."""
        return self.suites[0]

    @property
    def key(self) -> str:
        """The word for this job in a page's address."""
        return file_name(self.suite.series.suite)

    @cached_property
    def limits(self) -> list[float]:
        """The limits on leakage to choose from, loosest first. Only hiding a concept has any."""
        if not self.suite.hides_concept:
            return []
        budgets = (suite.overall.ranking.budget for suite in self.suites if suite.overall)
        return sorted({*_LIMITS, *filter(None, budgets)}, reverse=True)

    @cached_property
    def cases(self) -> list[Case]:
        """A case for each kind of data. If there are several, one for all together comes first."""
        datasets = (dataset for suite in self.suites for dataset in _overall_of(suite).datasets)
        modalities = list(dict.fromkeys(dataset.record.modality_name for dataset in datasets))
        if len(modalities) > 1:
            modalities.insert(0, "")
        return [
            Case(modality, [self._answer(modality, limit) for limit in (None, *self.limits)])
            for modality in modalities
        ]

    def _answer(self, modality: str, limit: float | None) -> Answer:
        """Return the advice of the most informative series that can give any.

        A dataset that does not count for the overall rank answers only if no other can.
        """
        rankings = [(suite, _ranking_on(suite, modality)) for suite in self.suites]
        rankings += [(suite, _uncounted_ranking_on(suite, modality)) for suite in self.suites]
        for suite, ranking in rankings:
            if ranking is None:
                continue
            advice = Advice(ranking) if limit is None else advice_within(ranking, limit)
            if advice:
                return Answer(limit, suite, advice)
        return Answer(limit)


def jobs_of(suites: Sequence[SuitePage]) -> list[Job]:
    """Return a job for each scoring rule and kind of concept, with those that hide one first.

    `suites` has the most informative series first, and its suite stands for the job.
    """
    ranking = [
        suite
        for suite in suites
        if suite.overall and suite.overall.leaders and not suite.series.is_on_unseen_class
    ]
    alike = group_by(
        ranking, lambda suite: (_overall_of(suite).ranking.rule.name, suite.concept_kind)
    )
    jobs = [
        Job([suite for suite in rivals if suite.series.suite == rivals[0].series.suite])
        for rivals in alike.values()
    ]
    return sorted(
        jobs, key=lambda job: (not job.suite.hides_concept, job.suite.concept_kind, job.key)
    )


def _overall_of(suite: SuitePage) -> OverallRanking:
    """Return the overall ranking of a series that is known to have one."""
    assert suite.overall is not None
    return suite.overall


def _ranking_on(suite: SuitePage, modality: str) -> OverallRanking | None:
    """Return a series' ranking on one kind of data, or on all for "". None if it lacks the kind."""
    overall = _overall_of(suite)
    kinds = {dataset.record.modality_name for dataset in overall.datasets}
    if not modality or kinds == {modality}:
        return overall
    return overall.by_modality.get(modality)


def _uncounted_ranking_on(suite: SuitePage, modality: str) -> OverallRanking | None:
    """Return the ranking on a series' largest uncounted dataset of this kind that has rivals."""
    of_kind = [
        dataset
        for dataset in _overall_of(suite).other_datasets
        if dataset.record.modality_name == modality
    ]
    contested = [dataset for dataset in of_kind if len(dataset.leaders) >= _FEWEST_RIVALS]
    if not contested:
        return None
    return rank_overall(of_kind, chosen=[max(contested, key=_test_rows)])


def _test_rows(dataset: DatasetRanking) -> int:
    """Return the number of a dataset's test rows."""
    return dataset.newest.data.rows[-1] if dataset.newest.data else 0
