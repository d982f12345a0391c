"""Let attackers guess, score their guesses, and measure what luck alone would score."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.scorer import guesses_and_odds
from erasebench_plugins.audit.scoring import best_readings, oriented, reading
from erasebench_plugins.types import Array

FEWEST_ROWS = 20
FLOOR_QUANTILE = 0.99
_SHUFFLES = 300
# A score below the floor counts if this share of it recurs on the check rows.
_RECURRENCE = 2 / 3


class Guessed(NamedTuple):
    """What an attacker made of some rows."""

    truth: Array
    guessed: Array
    #: Each class's log-odds, if the attacker tells them.
    odds: Array | None


@dataclass(frozen=True, eq=False)
class Attempt:
    """One attacker, one view, one training set, and one dimension of the concept."""

    attacker: str
    #: In words: the training rows, and the view unless it is the standardised one.
    setting: str
    rows: int
    is_linear: bool
    dimension: int
    test: Guessed
    #: Labelled rows that it neither trained nor is tested on, if any were left.
    check: Guessed | None
    #: For the test rows, flipped or relabelled if that suits them better.
    guessed: Array
    score: float
    #: The score of those same guesses on the check rows.
    recurrence: float

    @property
    def source(self) -> str:
        return f"{self.attacker}, {self.setting}"


class Findings(NamedTuple):
    attempts: list[Attempt]
    #: What the best attempt stays below in 99 of 100 shuffles of the test labels.
    floor: float

    def credited(self, attempt: Attempt) -> float:
        """Its score, or 0 for a fluke: a score that luck can reach, and that does not recur."""
        recurs = attempt.recurrence >= _RECURRENCE * attempt.score
        return attempt.score if attempt.score > self.floor or recurs else 0.0


def attempts_of(
    attackers: Mapping[str, erasebench.Attacker],
    attack: erasebench.Attack,
    setting: str,
    truths: tuple[Array, Array],
    *,
    is_linear_view: bool = True,
) -> Iterator[Attempt]:
    """The attack's unlabelled rows are the test rows and then the check rows, with these truths."""
    count = len(truths[0])
    for label, attacker in attackers.items():
        # For attackers that take no seed, so that the panel's order cannot matter.
        np.random.seed(attack.seed)
        found, odds = guesses_and_odds(attacker, attack)
        columns = map(_by_dimension, (*truths, _checked(label, found, attack)))
        test_odds, check_odds = (None, None) if odds is None else np.split(odds, [count])
        for dimension, (truth, other, raw) in enumerate(zip(*columns, strict=True)):
            if np.ptp(truth):
                guessed = oriented(truth, raw)
                yield Attempt(
                    attacker=label,
                    setting=setting,
                    rows=len(attack.concept),
                    is_linear=attacker.is_linear and is_linear_view,
                    dimension=dimension,
                    test=Guessed(truth, raw[:count], test_odds),
                    check=Guessed(other, raw[count:], check_odds) if len(other) else None,
                    guessed=guessed[:count],
                    score=min(max(reading(truth, guessed[:count]), 0.0), 1.0),
                    recurrence=reading(other, guessed[count:]) if len(other) else 0.0,
                )


def _by_dimension(values: Array) -> Array:
    return np.ascontiguousarray(np.atleast_2d(values.T))


def _checked(label: str, guesses: Array, attack: erasebench.Attack) -> Array:
    concept, guesses = attack.concept, np.asarray(guesses)
    shape = (len(attack.whitened[1]), *concept.shape[1:])
    if guesses.shape != shape or guesses.dtype.kind not in "biuf" or not np.isfinite(guesses).all():
        raise erasebench.InputError(
            f"The attacker {label} must return finite numbers of shape {shape}, but returned "
            f"{guesses.dtype} of shape {guesses.shape}."
        )
    if concept.kind != "categorical":
        # One absurd guess would undo the correlation of all the others.
        return np.asarray(np.clip(guesses, concept.values.min(axis=0), concept.values.max(axis=0)))
    if not np.isin(guesses, range(len(concept.classes))).all():
        raise erasebench.InputError(f"The attacker {label} must return class codes, not scores.")
    return guesses.astype(np.int64)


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
