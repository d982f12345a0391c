"""How much of the concept some guesses reveal: 0 for chance, and 1 for all of it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from erasebench_plugins.audit.targets import correlations
from erasebench_plugins.types import Array

# Below, `truth` and `guessed` are class codes if they are integers, and numbers otherwise.


def oriented(truth: Array, guessed: Array) -> Array:
    """The guesses, relabelled or negated if that suits the truth better.

    An attacker that is reliably wrong is right once flipped. `guessed` may go on beyond the truth.
    """
    tested = guessed[: len(truth)]
    if truth.dtype.kind == "f":
        return guessed if correlations(truth, tested) >= 0 else -guessed
    recalls = _recalls(truth, tested, int(max(truth.max(), guessed.max())) + 1)
    return np.asarray(linear_sum_assignment(recalls.T, maximize=True)[1][guessed])


def reading(truth: Array, guessed: Array) -> float:
    """Balanced accuracy, rescaled, or R² after the best rescaling. It is negative below chance."""
    if truth.dtype.kind == "f":
        correlation = float(correlations(truth, guessed))
        return correlation * abs(correlation)
    sizes = np.bincount(truth)
    hits = np.bincount(truth, truth == guessed)
    return _rescaled(float((hits / np.maximum(sizes, 1)).sum()), int(np.count_nonzero(sizes)))


def best_readings(truth: Array, guesses: Array) -> Array:
    """`reading` of each row of `guesses` once it is `oriented`, only faster."""
    if truth.dtype.kind == "f":
        return np.square(correlations(truth[:, None], guesses.T))
    size = int(max(truth.max(), guesses.max())) + 1
    classes = int(np.count_nonzero(np.bincount(truth)))
    tables = (_recalls(truth, guessed, size) for guessed in guesses)
    totals = (table[linear_sum_assignment(table, maximize=True)].sum() for table in tables)
    return np.array([_rescaled(total, classes) for total in totals])


def _recalls(truth: Array, guessed: Array, size: int) -> Array:
    counts = np.bincount(truth * size + guessed, minlength=size * size).reshape(size, size)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _rescaled(summed_recalls: float, classes: int) -> float:
    return (summed_recalls - 1) / (classes - 1) if classes > 1 else 0.0
