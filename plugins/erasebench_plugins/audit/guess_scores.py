"""Score how much of the concept some guesses reveal, from 0 (chance) to 1 (all of it).

In this file, `truth` and `guesses` have one entry for each row. They are class codes if `truth`
holds integers, and numbers if it holds floats.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from erasebench_plugins.audit.targets import column_correlations
from erasebench_plugins.types import Array


def holds_numbers(truth: Array) -> bool:
    """Return whether these labels are numbers, and not class codes."""
    return truth.dtype.kind == "f"


def orient_guesses(truth: Array, guesses: Array) -> Array:
    """Return the guesses with their classes relabelled, or their sign flipped, to fit the truth.

    An attacker that is reliably wrong has read the concept too. `guesses` may be longer than
    `truth`. Its first `len(truth)` entries then decide the change, which is applied to all entries.
    """
    tested = guesses[: len(truth)]
    if holds_numbers(truth):
        return guesses if column_correlations(truth, tested) >= 0 else -guesses
    n_codes = int(max(truth.max(), guesses.max())) + 1
    confusion = _confusion_shares(truth, tested, n_codes)
    _, best_class_for_guess = linear_sum_assignment(confusion.T, maximize=True)
    return np.asarray(best_class_for_guess[guesses])


def score_guesses(truth: Array, guesses: Array) -> float:
    """Return the score of the guesses as they are, which is negative if they are below chance.

    For classes, it is balanced accuracy, rescaled so that chance is 0. For numbers, it is the
    squared correlation with the correlation's sign, which is R² after the best rescaling.
    """
    if holds_numbers(truth):
        correlation = float(column_correlations(truth, guesses))
        return correlation * abs(correlation)
    class_sizes = np.bincount(truth)
    hits = np.bincount(truth, weights=truth == guesses)
    summed_recalls = float((hits / np.maximum(class_sizes, 1)).sum())
    return _rescaled_accuracy(summed_recalls, int(np.count_nonzero(class_sizes)))


def oriented_scores(truth: Array, guess_sets: Array) -> Array:
    """Return the best score of each attacker, whose guesses are one row of `guess_sets`.

    This equals `orient_guesses` and then `score_guesses` for each row, but it is faster.
    """
    if holds_numbers(truth):
        return np.square(column_correlations(truth[:, None], guess_sets.T))
    n_codes = int(max(truth.max(), guess_sets.max())) + 1
    n_classes = int(np.count_nonzero(np.bincount(truth)))
    scores = []
    for guesses in guess_sets:
        confusion = _confusion_shares(truth, guesses, n_codes)
        summed_recalls = confusion[linear_sum_assignment(confusion, maximize=True)].sum()
        scores.append(_rescaled_accuracy(summed_recalls, n_classes))
    return np.array(scores)


def _confusion_shares(truth: Array, guesses: Array, n_codes: int) -> Array:
    """Return a matrix whose entry (i, j) is the share of class i's rows that were taken for j."""
    counts = np.bincount(truth * n_codes + guesses, minlength=n_codes * n_codes)
    counts = counts.reshape(n_codes, n_codes)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _rescaled_accuracy(summed_recalls: float, n_classes: int) -> float:
    """Return balanced accuracy on a scale from 0 (chance) to 1, given the classes' total recall."""
    if n_classes <= 1:
        return 0.0
    return (summed_recalls - 1) / (n_classes - 1)
