"""Blend the predictions of regression models, and turn them into guesses of the concept.

An attack has labelled rows to learn from, and unlabelled rows whose concept is to be guessed. Most
attackers regress on the *targets*, which are the concept as standardised columns. They also predict
some labelled rows from a fit that left those rows out, which shows how good the model is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import erasebench
from erasebench_plugins.audit.targets import column_correlations, regression_targets
from erasebench_plugins.types import Array

#: The log-odds of a class that no labelled row has.
IMPOSSIBLE_LOG_ODDS = -1e30


class Predictions(NamedTuple):
    """A model's outputs, with a column for each target."""

    #: The outputs for the last labelled rows, or all of them, each from a fit that left it out.
    left_out: Array
    #: The outputs for the unlabelled rows.
    unlabelled: Array


def split_predictions(outputs: Array, n_left_out: int) -> Predictions:
    """Split outputs into their first `n_left_out` rows and the rest, which are unlabelled rows."""
    return Predictions(outputs[:n_left_out], outputs[n_left_out:])


def left_out_skill(attack: erasebench.Attack, predictions: Predictions) -> Array:
    """Return the correlation of each target with its predictions, over the left-out rows."""
    n_left_out = len(predictions.left_out)
    return column_correlations(predictions.left_out, regression_targets(attack)[-n_left_out:])


def blend_predictions(
    attack: erasebench.Attack, candidates: Sequence[Predictions], sharpness: float = 1.0
) -> Predictions:
    """Return a weighted mean of several models' predictions, with weights for each target.

    A model's skill is its correlation with the target on the left-out rows. Its weight grows e-fold
    with each standard error of that skill, times `sharpness`. So a clear winner takes all, and a
    near tie cannot flip the result.
    """
    if len(candidates) == 1:
        return candidates[0]
    n_rows = min(len(candidate.left_out) for candidate in candidates)
    Y = regression_targets(attack)[-n_rows:]
    # The axes of these two arrays are the candidate, the row and the target.
    left_out = np.array([candidate.left_out[-n_rows:] for candidate in candidates], np.float64)
    unlabelled = np.array([candidate.unlabelled for candidate in candidates], np.float64)
    skills = np.array([column_correlations(outputs, Y) for outputs in left_out])
    # After Fisher's transformation, a correlation has a standard error of about 1 / sqrt(n_rows).
    fisher_skills = np.arctanh(skills.clip(-0.999, 0.999))
    weights = softmax(sharpness * np.sqrt(n_rows) * fisher_skills, axis=0)

    # Each candidate is standardised. The blend is then scaled by the mean skill, since a
    # least-squares prediction of a standardised target has its correlation as its spread.
    spread = np.maximum((weights * skills).sum(axis=0), 0.1)
    means = left_out.mean(axis=1)
    deviations = left_out.std(axis=1)
    slopes = weights * spread / np.where(deviations > 1e-12, deviations, 1)
    offset = (slopes * means).sum(axis=0)
    return Predictions(
        left_out=np.einsum("ct,crt->rt", slopes, left_out) - offset,
        unlabelled=np.einsum("ct,crt->rt", slopes, unlabelled) - offset,
    )


def in_concept_units(attack: erasebench.Attack, predictions: Predictions) -> Array:
    """Return the unlabelled rows' predictions of a number or vector, in its own units and shape."""
    concept = attack.concept
    values = concept.values.reshape(len(concept), -1)
    guesses = predictions.unlabelled * values.std(axis=0) + values.mean(axis=0)
    return np.asarray(guesses.reshape(-1, *concept.shape[1:]))


def class_log_odds(attack: erasebench.Attack, predictions: Predictions) -> Array:
    """Return log-odds for each unlabelled row and class, taking all classes as equally likely."""
    present_classes, codes = np.unique(attack.concept.values, return_inverse=True)
    left_out_codes = codes[-len(predictions.left_out) :]
    shape = (len(predictions.unlabelled), len(attack.concept.classes))
    log_odds = np.full(shape, IMPOSSIBLE_LOG_ODDS)

    has_two_of_each_class = np.bincount(left_out_codes, minlength=len(present_classes)).min() > 1
    # An eraser that cancels the concept on its train rows makes each left-out row look like another
    # class, so the skill is negative. Calibrating on that would unlearn what the model found.
    if has_two_of_each_class and left_out_skill(attack, predictions).mean() > 0:
        log_odds[:, present_classes] = _linear_discriminants(predictions, left_out_codes)
    elif len(present_classes) == 2:
        # Two classes share one target, which stands for the second class. The first class gets 0.
        log_odds[:, present_classes] = np.pad(predictions.unlabelled, ((0, 0), (1, 0)))
    else:
        log_odds[:, present_classes] = predictions.unlabelled
    return log_odds


def _linear_discriminants(predictions: Predictions, codes: Array) -> Array:
    """Return log-odds for the unlabelled rows, by linear discriminant analysis of the predictions.

    The analysis is fitted on the predictions for the left-out rows, whose classes are `codes`.
    """
    left_out = predictions.left_out.astype(np.float64)
    means = np.array([left_out[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    residuals = left_out - means[codes]
    scatter = residuals.T @ residuals / len(codes)
    ridge = 1e-4 * left_out.var(axis=0).mean() + 1e-30
    scatter += ridge * np.eye(len(scatter))
    slopes = np.linalg.solve(scatter, means.T)
    return np.asarray(predictions.unlabelled @ slopes - (means.T * slopes).sum(axis=0) / 2)
