"""Read an affine map off a fitted eraser, and tell whether an output stays in its input's space."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import median_abs_deviation

from erasebench.arrays import Array, as_matrix
from erasebench.errors import InputError

if TYPE_CHECKING:
    from torch import nn

# Long steps keep an offset's rounding out of the slopes.
_STEP = 1024.0
# Flattening a column edits it by its whole variance, and replacing it with noise by twice that.
_LARGEST_EDIT, _LARGEST_GROWTH = 1.5, 1.5
# The median deviation of a skewed column can grow a little under any edit.
_LARGEST_SCATTER = 3


def linear_layer(eraser: Any) -> "nn.Module":
    """Return the eraser's map, without any final scaling to length 1, as one layer."""
    from erasebench.contracts.modules import linear  # Late, since it loads torch.

    eraser = copy.copy(eraser)
    eraser._unit_length = False

    def erased(rows: Array) -> Array:
        return as_matrix(eraser.transform(rows.copy())).astype(np.float64)

    width = eraser.n_features_in_
    units = np.ones(width) if eraser._scales is None else eraser._scales
    bias = erased(np.zeros((1, width)))[0]
    weight = (erased(_STEP * np.diag(units)) - bias) / (_STEP * units[:, None])
    for scale in (1e-2, 1, 1e2):
        rows = scale * units * np.random.default_rng(0).normal(size=(64, width))
        expected = erased(rows)
        if not np.allclose(rows @ weight + bias, expected, 0, 1e-4 * np.abs(expected).max()):
            raise InputError(
                f"{eraser.name} is not affine, and defines no to_torch of its own. Use transform."
            )
    return linear(weight, bias)


def is_same_space(X: Array, Z: Array) -> bool:
    """Whether Z is X less a part, as after a projection, so that a model of X can read it."""
    if X.shape != Z.shape:
        return False
    X, Z = X[:2000].astype(np.float64), Z[:2000].astype(np.float64)
    shift = np.square(X.mean(axis=0) - Z.mean(axis=0)).sum()
    X, Z = X - X.mean(axis=0), Z - Z.mean(axis=0)
    shared, own = (X * Z).sum(), np.square(Z).sum()
    return bool(0.8 * own < shared < 1.25 * own and shift <= X.var(axis=0).sum())


def upset_columns(X: Array, Z: Array) -> Array:
    """Return the columns of Z that are no longer those of X less a part.

    `is_same_space` sums over all columns, so the wide ones can hide what befell a narrow one.
    """
    X, Z = X.astype(np.float64), Z.astype(np.float64)
    variances = X.var(axis=0)
    # A constant column may move by what is negligible beside the others.
    variances = variances.clip(1e-4 * np.median(variances[variances > 0]) if variances.any() else 0)
    is_replaced = np.square(Z - X).mean(axis=0) > _LARGEST_EDIT * variances
    has_grown = Z.var(axis=0) > _LARGEST_GROWTH**2 * variances
    # A common code for "missing" inflates the variance, and would hide what befell the other rows.
    spreads, new_spreads = median_abs_deviation(X), median_abs_deviation(Z)
    is_scattered = (spreads > 0) & (new_spreads > _LARGEST_SCATTER * spreads)
    return np.flatnonzero(is_replaced | has_grown | is_scattered)
