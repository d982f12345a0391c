"""Learn what a fitted eraser does from its output: its affine map, and whether it keeps the space.

An output is in its input's space if a model that was trained on the input can still read it. A
plain eraser is an `Eraser` itself, without the wrapper in which a saved one is loaded.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from erasebench.arrays import Array, as_matrix
from erasebench.contracts.input_record import input_record
from erasebench.errors import InputError

if TYPE_CHECKING:
    from torch import nn

# Slopes are measured over steps of this length, which keeps the rounding of the bias out of them.
_STEP = 1024.0
# The measured map is tested on this many random rows, at each of these magnitudes.
_TEST_ROWS = 64
_TEST_MAGNITUDES = (1e-2, 1, 1e2)
# On those rows, the map may differ from the eraser by this share of the largest output.
_AFFINE_TOLERANCE = 1e-4

# `is_same_space` reads at most this many rows.
_COMPARED_ROWS = 2000
# The regression of the input on the output has a slope of 1 after a projection.
_LEAST_SLOPE = 0.8
_GREATEST_SLOPE = 1.25

# The largest mean squared edit of a column, as a multiple of its variance. Flattening a column
# edits it by its whole variance, and replacing it with noise by twice that.
_LARGEST_EDIT = 1.5
# The factor by which a column's standard deviation may grow.
_LARGEST_GROWTH = 1.5
# The factor by which its median deviation may grow. In a skewed column, any edit adds a little.
_LARGEST_SCATTER = 3
# A constant column may move by this share of a typical variance, which is negligible.
_NEGLIGIBLE_VARIANCE = 1e-4


def linear_layer(eraser: Any) -> "nn.Module":
    """Return a plain eraser's map as one `Linear` layer, or raise `InputError` if it is not affine.

    The map is read off the eraser's output for the origin and for a step along each axis.
    """
    from erasebench.contracts.modules import linear  # Late, since it loads torch.

    record = input_record(eraser)
    width = record.n_features
    # Steps and test rows are in each column's own unit, if the fit rescaled the columns.
    units = np.ones(width) if record.scales is None else record.scales
    bias = _output_in_float64(eraser, np.zeros((1, width)))[0]
    weight = (_output_in_float64(eraser, _STEP * np.diag(units)) - bias) / (_STEP * units[:, None])
    for magnitude in _TEST_MAGNITUDES:
        rows = magnitude * units * np.random.default_rng(0).normal(size=(_TEST_ROWS, width))
        expected = _output_in_float64(eraser, rows)
        tolerance = _AFFINE_TOLERANCE * np.abs(expected).max()
        if not np.allclose(rows @ weight + bias, expected, rtol=0, atol=tolerance):
            raise InputError(
                f"{eraser.name} is not affine, and defines no to_torch of its own. Use transform."
            )
    return linear(weight, bias)


def is_same_space(X: Array, Z: Array) -> bool:
    """Return whether the output Z is the input X less a part, as after a projection.

    That holds if regressing X on Z gives a slope near 1, and the mean has moved by no more than
    the spread of X.
    """
    if X.shape != Z.shape:
        return False
    X = X[:_COMPARED_ROWS].astype(np.float64)
    Z = Z[:_COMPARED_ROWS].astype(np.float64)
    squared_shift = np.square(X.mean(axis=0) - Z.mean(axis=0)).sum()
    X = X - X.mean(axis=0)
    Z = Z - Z.mean(axis=0)
    # The slope is the ratio of these two sums. There is no division, since the second sum is 0 for
    # a constant output.
    sum_of_products = (X * Z).sum()
    sum_of_squares = np.square(Z).sum()
    has_slope = _LEAST_SLOPE * sum_of_squares < sum_of_products < _GREATEST_SLOPE * sum_of_squares
    return bool(has_slope and squared_shift <= X.var(axis=0).sum())


def distorted_columns(X: Array, Z: Array) -> Array:
    """Return the numbers of the columns that an eraser has replaced, inflated or scattered.

    X is its input, and Z its output of the same shape. `is_same_space` sums over all columns, so
    there the wide columns can hide what happened to a narrow one.
    """
    X = X.astype(np.float64)
    Z = Z.astype(np.float64)
    variances = X.var(axis=0)
    negligible = 0.0
    if variances.any():
        negligible = _NEGLIGIBLE_VARIANCE * float(np.median(variances[variances > 0]))
    variances = variances.clip(negligible)
    is_replaced = np.square(Z - X).mean(axis=0) > _LARGEST_EDIT * variances
    has_grown = Z.var(axis=0) > _LARGEST_GROWTH**2 * variances
    # A common code for "missing" inflates the variance, and would hide the edits of the other rows.
    spreads = _median_deviations(X)
    is_scattered = (spreads > 0) & (_median_deviations(Z) > _LARGEST_SCATTER * spreads)
    is_scattered &= variances > negligible  # Many embeddings have a column of rounding errors.
    return np.flatnonzero(is_replaced | has_grown | is_scattered)


def _median_deviations(X: Array) -> Array:
    """Return each column's median distance from its median."""
    columns = np.ascontiguousarray(X.T)  # Medians are several times faster along rows.
    return np.asarray(np.median(np.abs(columns - np.median(columns, axis=1)[:, None]), axis=1))


def _output_in_float64(eraser: Any, rows: Array) -> Array:
    """Return the eraser's output for a copy of the rows."""
    return as_matrix(eraser.transform(rows.copy())).astype(np.float64)
