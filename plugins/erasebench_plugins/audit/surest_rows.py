"""Measure how often an attacker is right on the tenth of the test rows where it is surest.

A low average leakage can hide rows that give the concept away plainly. An *attempt* is one
attacker's guesses for the test rows. In every accuracy here, all classes weigh the same. A number
is treated as two classes: above its median, and not.
"""

from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import FEWEST_ROWS, FLOOR_QUANTILE, Attempt, label_shuffles
from erasebench_plugins.audit.guess_scores import holds_numbers, orient_guesses
from erasebench_plugins.types import Array

_SUREST_SHARE = 0.1


class _ClassGuesses(NamedTuple):
    """The test rows' true and guessed class codes, and a mask of the tenth that is surest."""

    truth: Array
    guesses: Array
    is_sure: Array


def accuracy_on_surest_rows(
    evaluation: erasebench.Evaluation, attempts: list[Attempt], winner: Attempt
) -> dict[str, erasebench.Estimate]:
    """Return the accuracies "surest", "all" and "chance", by those names.

    "surest" is the best that any attempt reaches on its surest tenth. "all" is the accuracy on all
    test rows of `winner`, the attempt with the highest leakage. "chance" is the chance level. The
    result is empty if the test rows are too few, or if no attacker says how sure it is.
    """
    candidates = _candidate_attempts(attempts, winner)
    if len(winner.guesses) * _SUREST_SHARE < FEWEST_ROWS or not candidates:
        return {}
    all_guesses = [_as_class_guesses(attempt) for attempt in candidates]
    truth, guesses, is_sure = max(
        all_guesses, key=lambda guessed: _accuracy(guessed.truth, guessed.guesses, guessed.is_sure)
    )

    lucky_accuracies = [
        _best_accuracy(truth[shuffle], all_guesses)
        for shuffle in label_shuffles(len(truth), evaluation.test.groups, evaluation.seed)
    ]
    # The noise floor is the accuracy that luck alone can reach.
    floor = float(np.quantile(lucky_accuracies, FLOOR_QUANTILE))
    bootstrap_accuracies = evaluation.bootstrap(
        lambda rows: _accuracy(truth[rows], guesses[rows], is_sure[rows])
    )

    winner_guesses = _as_class_guesses(winner)
    all_rows = np.ones(len(truth), bool)
    return {
        "surest": erasebench.Estimate(
            _accuracy(truth, guesses, is_sure), draws=bootstrap_accuracies, floor=floor
        ),
        "all": erasebench.Estimate(
            _accuracy(winner_guesses.truth, winner_guesses.guesses, all_rows)
        ),
        "chance": erasebench.Estimate(1 / len(np.unique(truth))),
    }


def _candidate_attempts(attempts: list[Attempt], winner: Attempt) -> list[Attempt]:
    """Return the attempts on the winner's dimension that show how sure each guess is.

    The best of many attempts on so few rows would be mostly luck. So apart from the winner, only
    the attempts with the most training rows are returned.
    """
    with_sureness = [
        attempt
        for attempt in attempts
        if attempt.dimension == winner.dimension
        and (attempt.log_odds is not None or holds_numbers(attempt.truth))
    ]
    most_rows = max((attempt.n_training_rows for attempt in with_sureness), default=0)
    return [
        attempt
        for attempt in with_sureness
        if attempt.n_training_rows == most_rows or attempt is winner
    ]


def _as_class_guesses(attempt: Attempt) -> _ClassGuesses:
    """Return an attempt's truth and guesses as classes, and find the rows where it is surest."""
    truth = attempt.truth
    guesses = orient_guesses(truth, attempt.raw_guesses)
    if holds_numbers(truth):
        truth, guesses, sureness = _split_at_median(truth, guesses)
    elif attempt.log_odds is None:
        sureness = np.zeros(len(truth))
    else:
        ordered_odds = np.sort(attempt.log_odds, axis=1)
        sureness = ordered_odds[:, -1] - ordered_odds[:, -2]  # The lead over the second class.
    n_sure = round(_SUREST_SHARE * len(truth))
    is_sure = np.zeros(len(truth), bool)
    is_sure[np.argsort(-sureness, kind="stable")[:n_sure]] = True
    return _ClassGuesses(truth, guesses, is_sure)


def _split_at_median(values: Array, guesses: Array) -> tuple[Array, Array, Array]:
    """Return each row's true side of the median (0 or 1), its guessed side, and the sureness.

    The sureness runs from 0, for a guess at the boundary, to about 1 for the outermost guesses.
    """
    median = np.median(values)
    is_high = values > median
    if not is_high.any():  # The median is also the largest value.
        is_high = values >= median
    true_sides = is_high.astype(int)
    high_share = true_sides.mean()
    low_share = 1 - high_share

    # The guesses are split by their quantile, so that the surest rows come from both sides.
    quantiles = np.argsort(np.argsort(guesses, kind="stable")) / len(values)
    distances = quantiles - low_share
    guessed_sides = (distances >= 0).astype(int)
    side_shares = np.where(guessed_sides, high_share, low_share)
    return true_sides, guessed_sides, np.abs(distances) / np.maximum(side_shares, 1e-9)


def _best_accuracy(shuffled_truth: Array, all_guesses: list[_ClassGuesses]) -> float:
    """Return the best accuracy that any attempt has on its surest rows, against shuffled labels.

    The guesses were flipped if that raised their score on the true labels. So with two classes,
    they may be flipped for the shuffled labels too.
    """
    accuracies = [
        _accuracy(shuffled_truth, guessed.guesses, guessed.is_sure) for guessed in all_guesses
    ]
    if shuffled_truth.max() == 1:
        return max(max(accuracies), 1 - min(accuracies))
    return max(accuracies)


def _accuracy(truth: Array, guesses: Array, is_counted: Array) -> float:
    """Return the accuracy on the rows in the mask `is_counted`, with the classes balanced.

    Each row is weighted by one over its class's size among all rows, whether counted or not.
    """
    class_weights = 1 / np.bincount(truth).clip(min=1)
    weights = class_weights[truth[is_counted]]
    is_right = truth[is_counted] == guesses[is_counted]
    return float(weights @ is_right / max(weights.sum(), 1e-30))
