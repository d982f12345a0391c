"""Score attackers' guesses, and measure what luck alone would score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import Answer
from erasebench_plugins.audit.scoring import best_readings, oriented, reading
from erasebench_plugins.types import Array

FEWEST_ROWS = 20
FLOOR_QUANTILE = 0.99
_SHUFFLES = 300
# Below the floor, a score counts up to this many times what recurs on the check rows.
_TRUST = 1.5
# From this far above the floor on, a score counts in full.
_BEYOND_DOUBT = 0.02


class Guessed(NamedTuple):
    """What an attacker made of some rows."""

    truth: Array
    guessed: Array
    #: Each class's log-odds, if the attacker tells them.
    odds: Array | None


@dataclass(frozen=True, eq=False)
class Attempt:
    """One attacker, one view, one training set, and one dimension of the concept."""

    #: In words: the attacker, its training rows, and the view unless that is the standardised one.
    source: str
    rows: int
    is_linear: bool
    dimension: int
    test: Guessed
    #: For the test rows, flipped or relabelled if that suits them better.
    guessed: Array
    score: float
    #: The score of the same guesses on check rows: labelled rows that it did not train on.
    recurrence: float


@dataclass(frozen=True)
class Findings:
    attempts: list[Attempt]
    #: What the best attempt stays below in 99 of 100 shuffles of the test labels.
    floor: float

    def credited(self, attempt: Attempt) -> float:
        """Return its score. One that luck can reach counts only as far as check rows confirm it.

        Just above the floor that doubt fades out, so that no small change makes the figure jump.
        """
        confirmed = min(attempt.score, _TRUST * self._confirmed[attempt.dimension])
        edges = [self.floor, self.floor + _BEYOND_DOUBT]
        return float(np.interp(attempt.score, edges, [confirmed, attempt.score]))

    @cached_property
    def _confirmed(self) -> dict[int, float]:
        """For each dimension, the most that one attempt scored on both test and check rows."""
        confirmed: dict[int, float] = {}
        for each in self.attempts:
            twice = min(each.score, each.recurrence)
            confirmed[each.dimension] = max(confirmed.get(each.dimension, 0.0), twice)
        return confirmed


def attempts_from(
    answer: Answer, truths: tuple[Array, Array], source: str, rows: int, *, is_linear: bool
) -> Iterator[Attempt]:
    """The answer is for the test rows and then the check rows, which have these truths."""
    count = len(truths[0])
    odds = None if answer.odds is None else answer.odds[:count]
    columns = map(_by_dimension, (*truths, answer.guesses))
    for dimension, (truth, check_truth, guesses) in enumerate(zip(*columns, strict=True)):
        if np.ptp(truth):
            guessed = oriented(truth, guesses)
            yield Attempt(
                source=source,
                rows=rows,
                is_linear=is_linear,
                dimension=dimension,
                test=Guessed(truth, guesses[:count], odds),
                guessed=guessed[:count],
                score=min(max(reading(truth, guessed[:count]), 0.0), 1.0),
                recurrence=reading(check_truth, guessed[count:]) if len(check_truth) else 0.0,
            )


def _by_dimension(values: Array) -> Array:
    return np.ascontiguousarray(np.atleast_2d(values.T))


def checked(label: str, answer: Answer, attack: erasebench.Attack) -> Answer:
    """Return the answer with its guesses in the concept's form, or say what is wrong with them."""
    concept, guesses = attack.concept, np.asarray(answer.guesses)
    shape = (len(attack.whitened[1]), *concept.shape[1:])
    if guesses.shape != shape or guesses.dtype.kind not in "biuf" or not np.isfinite(guesses).all():
        raise erasebench.InputError(
            f"The attacker {label} must return finite numbers of shape {shape}, but returned "
            f"{guesses.dtype} of shape {guesses.shape}."
        )
    if concept.kind != "categorical":
        # One absurd guess would undo the correlation of all the others.
        lowest, highest = concept.values.min(axis=0), concept.values.max(axis=0)
        return answer._replace(guesses=np.clip(guesses, lowest, highest))
    if not np.isin(guesses, range(len(concept.classes))).all():
        raise erasebench.InputError(f"The attacker {label} must return class codes, not scores.")
    return answer._replace(guesses=guesses.astype(np.int64))


def shuffles(count: int, groups: Array | None, seed: int) -> Iterator[Array]:
    """For each test row, the row whose label it takes.

    The guesses stay and the labels are shuffled, which is an exact test of independence.
    """
    _, first_rows, group_of = np.unique(
        np.arange(count) if groups is None else groups, return_index=True, return_inverse=True
    )
    rng = np.random.default_rng(seed)
    # A whole group takes the label of another, as its rows are no independent evidence.
    return (rng.permutation(first_rows)[group_of] for _ in range(_SHUFFLES))


def with_floor(attempts: list[Attempt], groups: Array | None, seed: int) -> Findings:
    best = np.zeros(_SHUFFLES)
    for dimension, truth in {each.dimension: each.test.truth for each in attempts}.items():
        guesses = np.array([each.guessed for each in attempts if each.dimension == dimension])
        lucky = (best_readings(truth[e], guesses).max() for e in shuffles(len(truth), groups, seed))
        best = np.maximum(best, [*lucky])
    return Findings(attempts, float(np.quantile(best, FLOOR_QUANTILE)))
