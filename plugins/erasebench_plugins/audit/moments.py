"""Predict the concept from the vectors' first two moments, in closed form.

Several attackers build on these predictions. An attack gives its vectors both standardised and
whitened, each as a pair of labelled and unlabelled rows. `Y` is the labelled rows' concept as
standardised columns, which are called the targets. A model's *skill* is the correlation of its
predictions with the targets, on rows that were left out of its fit.
"""

from collections.abc import Callable, Iterable

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.audit.predictions import Predictions, blend_predictions, left_out_skill
from erasebench_plugins.audit.targets import regression_targets
from erasebench_plugins.types import Array

#: A function of the labelled rows, their targets, the unlabelled rows and a torch device. It gives
#: the predictions of one or more models.
Model = Callable[[Array, Array, Array, str], Iterable[Predictions]]

# Ridge penalties, in units of a standardised column's variance.
_PENALTIES = np.geomspace(1e-11, 1e2, 27)
# With a higher mean leverage, leaving a row out would divide by rounding errors.
_HIGHEST_MEAN_LEVERAGE = 0.9


@cached_per_object
def ridge_predictions(attack: erasebench.Attack) -> Predictions:
    """Return a blend of ridge regressions with many penalties, weighted by leave-one-out skill.

    The penalty applies to the standardised columns. The fit uses the whitened ones, which are
    uncorrelated, so that each penalty only rescales them.
    """
    labelled, unlabelled = attack.whitened
    Y = regression_targets(attack)
    squares = np.square(labelled)
    cross_moments = labelled.T @ Y
    sums_of_squares = squares.sum(axis=0, dtype=np.float64)
    candidates = []
    for penalty in _PENALTIES:
        column_penalties = len(labelled) * penalty / attack.spreads**2
        inverse_gram = (1 / (sums_of_squares + column_penalties)).astype(np.float32)
        slopes = inverse_gram[:, None] * cross_moments
        leverage = (squares @ inverse_gram)[:, None]
        if leverage.mean() < _HIGHEST_MEAN_LEVERAGE:
            # This is the closed form of each row's prediction from a fit on all the other rows.
            left_out = (labelled @ slopes - leverage * Y) / np.maximum(1 - leverage, 0.02)
            candidates.append(Predictions(left_out, unlabelled @ slopes))
    return blend_predictions(attack, candidates)


@cached_per_object
def moment_features(attack: erasebench.Attack) -> tuple[Array, Array]:
    """Return a few standardised features for the labelled rows and for the unlabelled rows.

    The features are the rows' lengths, the squares of those, and whichever linear and quadratic
    predictions correlate positively with their targets.
    """
    n_labelled = len(attack.concept)
    Y = regression_targets(attack)
    lengths = _length_features(attack)
    columns = [lengths, np.square(lengths)]
    for predictions in (
        ridge_predictions(attack),
        _second_moment_predictions(*attack.standardised, Y),
        _second_moment_predictions(*attack.whitened, Y),
    ):
        # Where an eraser cancelled a moment on these rows, a left-out prediction is just minus the
        # row's label. That would teach a model nothing about new rows.
        is_useful = left_out_skill(attack, predictions) > 0
        columns.append(np.vstack([predictions.left_out, predictions.unlabelled])[:, is_useful])

    features = np.hstack(columns, dtype=np.float64)
    features -= features[:n_labelled].mean(axis=0)
    features /= np.maximum(features[:n_labelled].std(axis=0), 1e-20)
    features = np.clip(features, -8, 8).astype(np.float32)
    return features[:n_labelled], features[n_labelled:]


def blend_over_scalings(attack: erasebench.Attack, model: Model, *, max_rows: int) -> Predictions:
    """Run a model on the standardised and the whitened vectors, and blend all its predictions.

    The model trains on at most `max_rows` rows, which are the last of the labelled ones.
    """
    Y = regression_targets(attack)[-max_rows:]
    scalings = [attack.standardised]
    if attack.whitened is not attack.standardised:
        scalings.append(attack.whitened)
    candidates: list[Predictions] = []
    for labelled, unlabelled in scalings:
        candidates += model(labelled[-max_rows:], Y, unlabelled, attack.device)
    return blend_predictions(attack, candidates)


def _length_features(attack: erasebench.Attack) -> Array:
    """Return each row's standardised and whitened length as two columns, labelled rows first."""
    n_labelled = len(attack.concept)
    standardised_lengths = np.vstack([_row_lengths(rows) for rows in attack.standardised])
    labelled, unlabelled = attack.whitened
    # A labelled row shaped the covariance that whitens it, so it looks shorter than a new row.
    labelled_lengths = _row_lengths(labelled)
    # Undo that by the row's leverage, which is its squared length over the number of rows.
    shrinkage = np.sqrt(np.maximum(1 - np.square(labelled_lengths) / n_labelled, 0.05))
    whitened_lengths = np.vstack([labelled_lengths / shrinkage, _row_lengths(unlabelled)])
    lengths = np.hstack([standardised_lengths, whitened_lengths])
    # The very longest rows are capped, so that they cannot dominate a model.
    return np.asarray(np.minimum(lengths, np.quantile(lengths[:n_labelled], 0.998, axis=0)))


def _second_moment_predictions(labelled: Array, unlabelled: Array, Y: Array) -> Predictions:
    """Return xᵀMx for each row x and target y, where M = Σ y xxᵀ over the labelled rows.

    All rows are first scaled to length 1. A labelled row's own term is left out of its prediction.
    """
    labelled = labelled / np.maximum(_row_lengths(labelled), 1e-20)
    unlabelled = unlabelled / np.maximum(_row_lengths(unlabelled), 1e-20)
    rows = np.vstack([labelled, unlabelled])
    forms = np.empty((len(rows), Y.shape[1]), np.float32)
    for index, y in enumerate(Y.T):
        forms[:, index] = np.einsum("ij,ij->i", rows @ ((labelled.T * y) @ labelled), rows)
    own_terms = Y * _row_lengths(labelled) ** 4
    return Predictions(forms[: len(labelled)] - own_terms, forms[len(labelled) :])


def _row_lengths(rows: Array) -> Array:
    """Return the Euclidean length of each row, as a single column."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None])
