"""Finders' results, as one observation for each fit, test set, group and metric.

A finder scores each text for identity groups, such as gender/female. It is trained on one dataset
and tested on several, so its results do not fit the erasers' rankings, and are kept apart.

A *cell* is one finder trained on one dataset with one seed, and has one stored result. A *series*
is a suite under one profile and protocol, and only results of one series are averaged. In a stored
result, the field `eraser` describes the finder.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erasebench.ranking.grouping import group_by
from erasebench.ranking.identities import current_identities, unify_labels
from erasebench.results.result import PART_JOINT, FindingRecord, Result, Score, Series


class FinderResult(NamedTuple):
    """The stored result of a finder's cell, with the record that only finders have."""

    result: Result
    #: The same as `result.finding`, but known not to be None.
    about: FindingRecord


@dataclass(frozen=True)
class Observation:
    """One value of one metric. The fields are the columns of the CSV and of the data frame."""

    suite: str
    profile: str
    #: The finder's name with its parameters.
    finder: str
    #: How many labelled rows the finder got, if not all.
    labels: int | None
    #: The names of the training set and of the test set.
    trained_on: str
    tested_on: str
    group: str
    #: The group's share of the train rows.
    train_share: float
    encoder: str
    #: The encoder's kind of model, and how its token vectors became one vector for each text.
    model_type: str
    pooling: str
    seed: int
    metric: str
    value: float | None
    #: Why there is no value.
    gap: str
    protocol: int

    @property
    def attribute(self) -> str:
        """The attribute that the group belongs to: "gender" for gender/female."""
        return self.group.partition("/")[0]

    @property
    def is_transfer(self) -> bool:
        """Whether the finder was tested on another dataset than it was trained on."""
        return self.trained_on != self.tested_on

    @property
    def run(self) -> tuple[str, str, int]:
        """The encoder, pooling and seed. Standard deviations are taken over these."""
        return self.encoder, self.pooling, self.seed


@dataclass(frozen=True)
class FinderSeries:
    """The finders' results of one suite, profile and protocol, without the outdated ones."""

    series: Series
    #: In the suite's order.
    results: Sequence[FinderResult]
    #: How many results were left out, since their data or their finder has a newer version.
    outdated: int
    observations: Sequence[Observation]


def finder_series(results: Iterable[Result]) -> list[FinderSeries]:
    """Return the finders' results by series, with only the newest data and revisions in each."""
    by_series = group_by(unify_labels(results), lambda result: result.series)
    return [_current_results(series, by_series[series]) for series in sorted(by_series)]


def select_test_sets(results: Sequence[Result], datasets: Collection[str]) -> list[Result]:
    """Return the finders' results, reduced to their scores on the test sets of these datasets.

    `datasets` holds labels, which are names with any parameters. A result that was trained on
    another dataset is kept too, if it was tested on one of these.
    """
    # A score has a part for each test set and group, which is named "TEST SET | GROUP".
    prefixes = tuple(
        about.dataset + PART_JOINT
        for result, about in _with_records(results)
        if result.dataset.label in datasets
    )

    def on_test_sets(score: Score) -> Score:
        """Return the score without its parts for other test sets."""
        parts = {name: value for name, value in score.parts.items() if name.startswith(prefixes)}
        gaps = {name: reason for name, reason in score.gaps.items() if name.startswith(prefixes)}
        return score.model_copy(update={"parts": parts, "gaps": gaps})

    selected = []
    for result in results:
        scores = [on_test_sets(score) for score in result.scores]
        if result.dataset.label in datasets or any(score.parts or score.gaps for score in scores):
            selected.append(result.model_copy(update={"scores": scores}))
    return selected


def _with_records(results: Iterable[Result]) -> list[FinderResult]:
    """Pair each finder's result with its record."""
    return [FinderResult(result, result.finding) for result in results if result.finding]


def _current_results(series: Series, results: Sequence[Result]) -> FinderSeries:
    """Return a series without the results of outdated data or finders, and with each cell once.

    The results are given newest first, and the newest copy of a cell is kept.
    """
    loaded = [result for result in results if result.data]
    # A table id identifies one version of a dataset's data.
    newest_table_ids: dict[str, str | None] = {
        result.dataset.label: result.data.table_id for result in reversed(results) if result.data
    }
    identities = current_identities(result.eraser for result in loaded)

    def is_current(result: Result) -> bool:
        """Return whether the result may be averaged with the newest ones."""
        if result.data is None:  # A run that lacked the data counts only if no run had it.
            return result.dataset.label not in newest_table_ids
        return (
            result.data.table_id == newest_table_ids[result.dataset.label]
            and result.eraser.identity == identities[result.eraser.label]
        )

    by_cell: dict[Hashable, Result] = {}
    outdated = 0
    for result in results:
        if is_current(result):
            by_cell.setdefault((result.dataset.label, result.eraser.label, result.seed), result)
        elif result.data:
            outdated += 1
    current = _with_records(sorted(by_cell.values(), key=_suite_order))
    observations = [observation for result in current for observation in _observations(result)]
    return FinderSeries(series, current, outdated, observations)


def _suite_order(result: Result) -> tuple[int, int, str, str, int]:
    """Return a sort key that lists results as the suite lists their datasets and finders."""
    dataset = result.dataset
    finder = result.eraser
    return dataset.position, finder.position, dataset.label, finder.label, result.seed


def _observations(finder_result: FinderResult) -> list[Observation]:
    """Return an observation for each part of each score of a finder's result."""
    result, about = finder_result
    observations = []
    for score in sorted(result.scores, key=lambda score: score.position):
        for part in (*score.parts, *score.gaps):
            tested_on, group = _split_part(part, about.shares)
            observation = Observation(
                suite=result.suite,
                profile=result.profile,
                finder=about.finder,
                labels=about.labels,
                trained_on=about.dataset,
                tested_on=tested_on,
                group=group,
                train_share=about.shares.get(group, 0.0),
                encoder=about.encoder,
                model_type=about.model_type,
                pooling=about.pooling,
                seed=result.seed,
                metric=score.label,
                value=score.parts.get(part),
                gap=score.gaps.get(part, ""),
                protocol=result.protocol,
            )
            observations.append(observation)
    return observations


def _split_part(part: str, groups: Iterable[str]) -> tuple[str, str]:
    """Return the test set and the group of a part, whose stored name is "TEST SET | GROUP".

    Either name may itself contain " | ". So the group is the longest of the known `groups` with
    which the part's name ends.
    """
    fitting = (group for group in groups if part.endswith(PART_JOINT + group))
    group = max(fitting, key=len, default=part.partition(PART_JOINT)[2])
    return part.removesuffix(PART_JOINT + group), group
