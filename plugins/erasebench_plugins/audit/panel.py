"""Let every attacker try, from the eraser's own rows and from fresh ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.scoring import best_readings, oriented, reading
from erasebench_plugins.audit.views import prepare_attack
from erasebench_plugins.types import Array

_FEWEST_ROWS = 20
_SHUFFLES = 300
_FLOOR_QUANTILE = 0.99
# A score below the floor counts if this share of it recurs on the other split.
_RECURRENCE = 2 / 3


@dataclass(frozen=True, eq=False)
class Attempt:
    """One attacker, one training set, and one dimension of the concept."""

    source: str
    is_linear: bool
    dimension: int
    #: Of the test rows.
    truth: Array
    guessed: Array
    score: float
    #: The score on the split that it neither trained nor is tested on.
    recurrence: float


class Findings(NamedTuple):
    attempts: list[Attempt]
    #: What the best attempt stays below in 99 of 100 shuffles of the test labels.
    floor: float

    def credited(self, attempt: Attempt) -> float:
        """Its score, or 0 for a fluke: a score that luck can reach, and that does not recur."""
        recurs = attempt.recurrence >= _RECURRENCE * attempt.score
        return attempt.score if attempt.score > self.floor or recurs else 0.0


@shared
def findings(evaluation: erasebench.Evaluation) -> Findings:
    train, holdout, test = evaluation.train, evaluation.holdout, evaluation.test
    if min(len(part.Z) for part in (train, holdout, test)) < _FEWEST_ROWS:
        raise erasebench.Undefined(
            f"The test set is too small to tell: there are {len(train.Z)} train, {len(holdout.Z)} "
            f"holdout and {len(test.Z)} test rows. The audit needs {_FEWEST_ROWS} of each."
        )
    if not np.ptp(test.concept.values, axis=0).any():
        raise erasebench.Undefined("The concept does not vary among the test rows.")
    attempts = [*_attempts(evaluation, fresh=False), *_attempts(evaluation, fresh=True)]
    if not attempts:
        raise erasebench.Undefined("There is no attacker, or no variation to train one on.")
    return Findings(attempts, _noise_floor(attempts, test.groups, evaluation.seed))


def _attempts(evaluation: erasebench.Evaluation, *, fresh: bool) -> Iterator[Attempt]:
    taught, other = (evaluation.train, evaluation.holdout)[:: -1 if fresh else 1]
    test, count = evaluation.test, len(evaluation.test.Z)
    if not np.ptp(taught.concept.values, axis=0).any():
        return
    unlabelled = np.vstack([test.Z, other.Z[:count]])
    attack = prepare_attack(
        taught.Z, unlabelled, taught.concept, evaluation.seed, evaluation.device
    )
    truths, other_truths = (_by_dimension(part.concept.values[:count]) for part in (test, other))
    for label, attacker in evaluation.attackers.items():
        # For attackers that take no seed, so that the panel's order cannot matter.
        np.random.seed(evaluation.seed)
        guesses = _by_dimension(_checked(label, attacker.guess(attack), attack))
        for dimension, truth in enumerate(truths):
            if np.ptp(truth):
                guessed = oriented(truth, guesses[dimension])
                yield Attempt(
                    source=f"{label}, {'fresh' if fresh else 'own'}",
                    is_linear=attacker.is_linear,
                    dimension=dimension,
                    truth=truth,
                    guessed=guessed[:count],
                    score=min(max(reading(truth, guessed[:count]), 0.0), 1.0),
                    recurrence=reading(other_truths[dimension], guessed[count:]),
                )


def _by_dimension(values: Array) -> Array:
    return np.ascontiguousarray(values.reshape(len(values), -1).T)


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


def _noise_floor(attempts: list[Attempt], groups: Array | None, seed: int) -> float:
    """The guesses stay and the labels are shuffled, which is an exact test of independence."""
    count = len(attempts[0].truth)
    _, first_rows, group_of = np.unique(
        np.arange(count) if groups is None else groups, return_index=True, return_inverse=True
    )
    best = np.zeros(_SHUFFLES)
    for dimension, truth in {each.dimension: each.truth for each in attempts}.items():
        guesses = np.array([each.guessed for each in attempts if each.dimension == dimension])
        rng = np.random.default_rng(seed)
        for shuffle in range(_SHUFFLES):
            # A whole group takes the label of another, as its rows are no independent evidence.
            shuffled = truth[rng.permutation(first_rows)[group_of]]
            best[shuffle] = max(best[shuffle], best_readings(shuffled, guesses).max())
    return float(np.quantile(best, _FLOOR_QUANTILE))
