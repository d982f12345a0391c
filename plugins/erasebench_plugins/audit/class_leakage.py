"""Measure the leakage of each class against all the others, which an average can hide.

An *attempt* is one attacker's guesses for the test rows. It *flags* a row for a class if the row
looks more like that class than the average class. A class's leakage is the *gap* between how often
its own rows are flagged for it and how often the other rows are. Its *noise floor* is the gap that
luck alone can reach.
"""

import numpy as np
from scipy.special import softmax

import erasebench
from erasebench_plugins.audit.attempts import FLOOR_QUANTILE, Attempt, label_shuffles
from erasebench_plugins.audit.pooled_rows import pooled_concept
from erasebench_plugins.types import Array


def leakage_by_class(
    evaluation: erasebench.Evaluation, attempts: list[Attempt], truth: Array
) -> dict[str, erasebench.Estimate]:
    """Return the largest gap that any attempt reaches, for each class that has test rows.

    `truth` holds the test rows' classes, in the codes that the attempts use.
    """
    class_names = pooled_concept(evaluation).classes
    n_classes = len(class_names)
    all_codes = np.arange(n_classes)
    class_sizes = np.bincount(truth, minlength=n_classes)

    # The axes are the attempt, the test row and the class.
    flags = np.array([_flag_rows(attempt, n_classes) for attempt in attempts])
    gaps = _flagging_gaps(truth, flags)
    # A negative gap counts too, since an attacker that is reliably wrong has read the class.
    best_attempts = np.abs(gaps).argmax(axis=0)
    best_gaps = gaps[best_attempts, all_codes]
    floors = _noise_floors(evaluation, truth, flags, class_sizes)

    # Resample the test rows, as if one attempt had made the best flags for every class.
    best_flags = flags[best_attempts, :, all_codes].T[None]  # Its axes are those of `flags`.
    resampled_gaps = [
        _flagging_gaps(truth[rows], best_flags[:, rows])[0] for rows in evaluation.resamples()
    ]
    bootstrap_gaps = np.array(resampled_gaps) * np.sign(best_gaps)

    estimates = {}
    for name in evaluation.test.concept.classes:
        if name not in class_names:
            continue
        code = class_names.index(name)
        if class_sizes[code]:
            estimates[str(name)] = erasebench.Estimate(
                np.abs(best_gaps[code]), draws=list(bootstrap_gaps[:, code]), floor=floors[code]
            )
    return estimates


def _flag_rows(attempt: Attempt, n_classes: int) -> Array:
    """Return, for each test row and class, whether the attempt flags the row for that class."""
    if attempt.log_odds is None:
        return np.asarray(attempt.raw_guesses[:, None] == np.arange(n_classes))
    probabilities = softmax(attempt.log_odds, axis=1)
    return np.asarray(probabilities > probabilities.mean(axis=1, keepdims=True))


def _flagging_gaps(truth: Array, flags: Array, flag_counts: Array | None = None) -> Array:
    """Return the gap of each attempt (row) for each class (column).

    The axes of `flags` are the attempt, the test row and the class. The gap is 0 for a class that
    has no rows, or all of them. `flag_counts` is `flags.sum(axis=1)`, which a caller can pass to
    save time.
    """
    _, n_rows, n_classes = flags.shape
    if flag_counts is None:
        flag_counts = flags.sum(axis=1)
    class_sizes = np.bincount(truth, minlength=n_classes)
    flags_for_true_class = flags[:, np.arange(n_rows), truth]
    hits = np.array(
        [np.bincount(truth, weights=is_hit, minlength=n_classes) for is_hit in flags_for_true_class]
    )
    false_alarms = flag_counts - hits
    gaps = hits / np.maximum(class_sizes, 1) - false_alarms / np.maximum(n_rows - class_sizes, 1)
    is_measurable = (class_sizes > 0) & (class_sizes < n_rows)
    return np.asarray(gaps * is_measurable)


def _noise_floors(
    evaluation: erasebench.Evaluation, truth: Array, flags: Array, class_sizes: Array
) -> Array:
    """Return each class's noise floor. In 99% of label shuffles, no class's gap is above it."""
    n_rows = len(truth)
    flag_counts = flags.sum(axis=1)
    # Luck reaches further in a small class, so it is measured in each class's own standard errors.
    standard_errors = np.sqrt(
        1 / np.maximum(class_sizes, 1) + 1 / np.maximum(n_rows - class_sizes, 1)
    )
    largest_lucky_gaps = [
        np.abs(_flagging_gaps(truth[shuffle], flags, flag_counts) / standard_errors).max()
        for shuffle in label_shuffles(n_rows, evaluation.test.groups, evaluation.seed)
    ]
    return np.asarray(
        np.minimum(standard_errors * np.quantile(largest_lucky_gaps, FLOOR_QUANTILE), 1)
    )
