"""Every kind of concept as columns to regress on, and the way back from scores to guesses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.types import Array


class Scores(NamedTuple):
    """A model's outputs, with a column for each target."""

    #: For the last labelled rows, or all of them, each from a fit that left it out.
    rehearsed: Array
    unlabelled: Array


@shared
def targets(attack: erasebench.Attack) -> Array:
    """Standardised columns: the concept's own, or an indicator for each class (one for two)."""
    concept = attack.concept
    if concept.kind == "categorical":
        present = np.unique(concept.values)
        columns = concept.values[:, None] == (present[1:] if len(present) == 2 else present)
    else:
        columns = concept.values.reshape(len(concept), -1)
    spreads = columns.std(axis=0)
    return np.asarray((columns - columns.mean(axis=0)) / np.where(spreads > 0, spreads, 1), "f")


def row_weights(concept: erasebench.Concept) -> Array:
    """They average 1, and give every class the same total."""
    if concept.kind != "categorical":
        return np.ones(len(concept), np.float32)
    weights = 1 / np.bincount(concept.values)[concept.values]
    return np.asarray(weights / weights.mean(), np.float32)


def fitting_rows(count: int) -> int:
    """So many labelled rows fit a model; the rest stop its training, or choose among models."""
    return count - max(1, min(count // 6, 5000))


def correlations(first: Array, second: Array) -> Array:
    """Of each column with its counterpart, and 0 where one is constant."""
    first, second = (each - each[:1] for each in (first, second))  # Makes a constant exactly 0.
    first, second = (each - each.mean(axis=0, dtype=np.float64) for each in (first, second))
    scale = np.sqrt(np.square(first).sum(axis=0)) * np.sqrt(np.square(second).sum(axis=0))
    return np.asarray((first * second).sum(axis=0) / np.where(scale > 0, scale, 1))


def skill(attack: erasebench.Attack, scores: Scores) -> Array:
    return correlations(scores.rehearsed, targets(attack)[-len(scores.rehearsed) :])


def blended(
    attack: erasebench.Attack, candidates: Sequence[Scores], sharpness: float = 1.0
) -> Scores:
    """Return a weighted mean of the candidates, for each target.

    A candidate's weight grows e-fold with each standard error of its skill on the rehearsed rows,
    times `sharpness`. So a clear winner takes all, and a near tie cannot flip the result.
    """
    if len(candidates) == 1:
        return candidates[0]
    count = min(len(each.rehearsed) for each in candidates)
    rehearsed = np.array([each.rehearsed[-count:] for each in candidates], np.float64)
    unlabelled = np.array([each.unlabelled for each in candidates], np.float64)
    skills = np.array([correlations(each, targets(attack)[-count:]) for each in rehearsed])
    weights = softmax(sharpness * np.sqrt(count) * np.arctanh(skills.clip(-0.999, 0.999)), axis=0)

    # Each candidate is standardised, and the mean gets the spread of a regression on the target.
    spread = np.maximum((weights * skills).sum(axis=0), 0.1)
    means, deviations = rehearsed.mean(axis=1), rehearsed.std(axis=1)
    slopes = weights * spread / np.where(deviations > 1e-12, deviations, 1)
    offset = (slopes * means).sum(axis=0)
    return Scores(*(np.einsum("ct,crt->rt", slopes, e) - offset for e in (rehearsed, unlabelled)))


def guesses(attack: erasebench.Attack, scores: Scores) -> Array:
    """Classes, taken as equally likely, or values in the concept's units."""
    concept = attack.concept
    if concept.kind != "categorical":
        values = concept.values.reshape(len(concept), -1)
        guessed = scores.unlabelled * values.std(axis=0) + values.mean(axis=0)
        return np.asarray(guessed.reshape(-1, *concept.shape[1:]))
    return np.asarray(log_odds(attack, scores).argmax(axis=1))


def log_odds(attack: erasebench.Attack, scores: Scores) -> Array:
    """For each unlabelled row and class. A class that no labelled row has gets the lowest."""
    classes, codes = np.unique(attack.concept.values, return_inverse=True)
    odds = np.full((len(scores.unlabelled), len(attack.concept.classes)), -1e30)
    codes = codes[-len(scores.rehearsed) :]
    # An eraser that cancels the concept on its own rows makes each left-out row look like another
    # class. Calibrating on that would unlearn what the model found.
    if np.bincount(codes, minlength=len(classes)).min() > 1 and skill(attack, scores).mean() > 0:
        odds[:, classes] = _discriminants(scores, codes)
    else:
        odds[:, classes] = np.pad(scores.unlabelled, ((0, 0), (int(len(classes) == 2), 0)))
    return odds


def _discriminants(scores: Scores, codes: Array) -> Array:
    """Linear discriminant analysis of the rehearsed scores."""
    rehearsed = scores.rehearsed.astype(np.float64)
    means = np.array([rehearsed[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    residuals = rehearsed - means[codes]
    scatter = residuals.T @ residuals / len(codes)
    scatter += (1e-4 * rehearsed.var(axis=0).mean() + 1e-30) * np.eye(len(scatter))
    slopes = np.linalg.solve(scatter, means.T)
    return np.asarray(scores.unlabelled @ slopes - (means.T * slopes).sum(axis=0) / 2)
