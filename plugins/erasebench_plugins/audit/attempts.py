"""Score attackers' guesses on the test rows, and measure what luck alone would score.

An *attempt* is one attacker's scored guesses, after training on one set of rows in one view of the
vectors. A vector concept gives an attempt for each dimension. The best of many attempts is partly
luck, so the *noise floor* says how high a score luck can reach.

Attackers also guess some *check rows*: labelled rows that they did not train on. A score that is
under the noise floor is believed only as far as the check rows confirm it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from erasebench_plugins.audit.answers import Answer
from erasebench_plugins.audit.guess_scores import orient_guesses, oriented_scores, score_guesses
from erasebench_plugins.types import Array

#: Nothing is measured on fewer rows than this.
FEWEST_ROWS = 20
#: The noise floor is this quantile of the best score on shuffled labels.
FLOOR_QUANTILE = 0.99
_SHUFFLES = 300
# Under the noise floor, a score counts up to this many times what the check rows confirm.
_TRUST_FACTOR = 1.5
# From this far above the noise floor on, a score counts in full.
_FULL_CREDIT_MARGIN = 0.02


@dataclass(frozen=True, eq=False)
class Attempt:
    """One attacker's guesses of one dimension of the concept on the test rows, with their score."""

    #: The attacker, its training set, and the view unless that is the standardised one, as in
    #: "kernel, both, decoded".
    source: str
    n_training_rows: int
    #: Whether a linear attacker made the attempt, in the standardised view.
    is_linear: bool
    dimension: int
    #: The class code or the number of each test row.
    truth: Array
    #: The guesses as the attacker gave them.
    raw_guesses: Array
    #: For each test row and class, the log-odds behind `raw_guesses`, if the attacker gave them.
    log_odds: Array | None
    #: The guesses after relabelling the classes or flipping the sign, if that scores higher.
    guesses: Array
    #: The score of `guesses`, from 0 (chance) to 1.
    score: float
    #: The score on the check rows after the same relabelling, or 0 if there are none.
    check_score: float


@dataclass(frozen=True)
class AttackResults:
    """All attempts on one concept, with the noise floor of the best one."""

    attempts: list[Attempt]
    #: The score that the best attempt stays below in 99 of 100 shuffles of the test labels.
    noise_floor: float

    def credited_score(self, attempt: Attempt) -> float:
        """Return as much of an attempt's score as counts towards the leakage.

        Under the noise floor, a score counts only as far as the check rows confirm it. Just above
        the floor that doubt fades out, so that no small change makes the leakage jump.
        """
        doubted_score = min(
            attempt.score, _TRUST_FACTOR * self._confirmed_scores[attempt.dimension]
        )
        fade_range = [self.noise_floor, self.noise_floor + _FULL_CREDIT_MARGIN]
        return float(np.interp(attempt.score, fade_range, [doubted_score, attempt.score]))

    @cached_property
    def _confirmed_scores(self) -> dict[int, float]:
        """For each dimension, the most that one attempt scored on both the test and check rows."""
        confirmed: dict[int, float] = {}
        for attempt in self.attempts:
            on_both = min(attempt.score, attempt.check_score)
            confirmed[attempt.dimension] = max(confirmed.get(attempt.dimension, 0.0), on_both)
        return confirmed


def score_answer(
    answer: Answer,
    test_truth: Array,
    check_truth: Array,
    *,
    source: str,
    n_training_rows: int,
    is_linear: bool,
) -> Iterator[Attempt]:
    """Yield an attempt for each dimension of the concept that varies among the test rows.

    The attacker's `answer` has guesses for the test rows, followed by guesses for the check rows.
    """
    n_test = len(test_truth)
    log_odds = None if answer.log_odds is None else answer.log_odds[:n_test]
    dimensions = zip(
        _split_dimensions(test_truth),
        _split_dimensions(check_truth),
        _split_dimensions(answer.guesses),
        strict=True,
    )
    for dimension, (truth, truth_of_check_rows, raw_guesses) in enumerate(dimensions):
        if not np.ptp(truth):
            continue
        guesses = orient_guesses(truth, raw_guesses)
        score = score_guesses(truth, guesses[:n_test])
        check_score = 0.0
        if len(truth_of_check_rows):
            check_score = score_guesses(truth_of_check_rows, guesses[n_test:])
        yield Attempt(
            source=source,
            n_training_rows=n_training_rows,
            is_linear=is_linear,
            dimension=dimension,
            truth=truth,
            raw_guesses=raw_guesses[:n_test],
            log_odds=log_odds,
            guesses=guesses[:n_test],
            score=min(max(score, 0.0), 1.0),
            check_score=check_score,
        )


def _split_dimensions(values: Array) -> Array:
    """Return labels or guesses as a matrix with one row for each dimension of the concept."""
    return np.ascontiguousarray(np.atleast_2d(values.T))


def label_shuffles(n_rows: int, groups: Array | None, seed: int) -> Iterator[Array]:
    """Yield 300 arrays of row numbers, each of which shuffles the labels as `labels[shuffle]`.

    Scoring fixed guesses against shuffled labels is an exact test of independence. Rows with the
    same value in `groups` belong together, and are not independent evidence. So all rows of a group
    take the label of a random group's first row.
    """
    if groups is None:
        groups = np.arange(n_rows)
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    for _ in range(_SHUFFLES):
        yield rng.permutation(first_rows)[group_of_row]


def with_noise_floor(attempts: list[Attempt], groups: Array | None, seed: int) -> AttackResults:
    """Return the attempts together with their noise floor, from shuffles of the test labels."""
    truth_by_dimension = {attempt.dimension: attempt.truth for attempt in attempts}
    best_by_shuffle = np.zeros(_SHUFFLES)
    for dimension, truth in truth_by_dimension.items():
        guess_sets = np.array(
            [attempt.guesses for attempt in attempts if attempt.dimension == dimension]
        )
        lucky_scores = [
            oriented_scores(truth[shuffle], guess_sets).max()
            for shuffle in label_shuffles(len(truth), groups, seed)
        ]
        best_by_shuffle = np.maximum(best_by_shuffle, lucky_scores)
    return AttackResults(attempts, float(np.quantile(best_by_shuffle, FLOOR_QUANTILE)))
