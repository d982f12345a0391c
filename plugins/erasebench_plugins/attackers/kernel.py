"""The attacker that reads any smooth function of the vectors.

`Y` is the labelled rows' concept, as standardised columns. Beside the unlabelled rows, the attacker
predicts the last labelled rows from a fit that leaves them out, which shows how good the fit is.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg import cholesky, solve_triangular

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.distances import dot_products
from erasebench_plugins.audit.moments import blend_over_scalings
from erasebench_plugins.audit.predictions import Predictions
from erasebench_plugins.audit.targets import count_fitting_rows
from erasebench_plugins.types import Array, BatchSize, Positive

_Choices = Annotated[tuple[Positive, ...], Field(min_length=1)]
# The time of one fit grows with the cube of its rows, so further rows are spread over several fits.
_ROWS_PER_FIT = 6000
# This many rows of the kernel matrix are made at a time, which keeps them in the processor's cache.
_BLOCK_ROWS = 256
# Smaller exponents lead to subnormal numbers, with which arithmetic is a hundred times slower.
_LOWEST_EXPONENT = -20


class Kernel(RegressionAttacker):
    """Kernel ridge regression with a Gaussian kernel.

    Above 6,000 rows, it is the mean of several such regressions, each on its share of the rows.

    Args:
        rows: the most rows to fit on.
        sharpness: the values of γ to try, in units of one over the mean squared distance.
        penalties: the ridge penalties to try.
    """

    name = "kernel"
    revision = 2

    def __init__(
        self, rows: BatchSize = 18_000, sharpness: _Choices = (2.0,), penalties: _Choices = (0.1,)
    ):
        self.rows = rows
        self.sharpness = sharpness
        self.penalties = penalties

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return a blend of all settings' predictions, on standardised and on whitened vectors."""
        return blend_over_scalings(attack, self._predict_with_each_setting, max_rows=self.rows)

    def _predict_with_each_setting(
        self, labelled: Array, Y: Array, unlabelled: Array, device: str
    ) -> Iterator[Predictions]:
        """Yield the predictions for each combination of a sharpness and a penalty."""
        # Between two random rows, the mean squared distance is twice the total variance.
        mean_squared_distance = max(2 * float(labelled.var(axis=0).sum()), 1e-20)
        for sharpness, penalty in product(self.sharpness, self.penalties):
            scale = np.float32(math.sqrt(sharpness / mean_squared_distance))
            yield _average_regressions(labelled, Y, unlabelled, scale, penalty, device)


def _average_regressions(
    labelled: Array, Y: Array, unlabelled: Array, scale: np.float32, penalty: float, device: str
) -> Predictions:
    """Split the labelled rows among regressions of up to 6,000 rows, and average the results.

    All rows are multiplied by `scale`, which sets the width of the kernel.
    """
    n_regressions = math.ceil(len(Y) / _ROWS_PER_FIT)
    n_fitting = count_fitting_rows(len(Y))
    left_out = np.empty_like(Y[n_fitting:])
    mean_prediction = np.zeros((len(unlabelled), Y.shape[1]), np.float32)
    for first_row in range(n_regressions):
        rows = np.arange(first_row, len(Y), n_regressions)
        is_left_out = rows >= n_fitting
        predictions = _kernel_ridge(
            scale * labelled[rows],
            Y[rows],
            scale * unlabelled,
            n_fitting=int((~is_left_out).sum()),
            penalty=penalty / n_regressions,
            device=device,
        )
        left_out[rows[is_left_out] - n_fitting] = predictions.left_out
        mean_prediction += predictions.unlabelled / n_regressions
    return Predictions(left_out, mean_prediction)


def _kernel_ridge(
    labelled: Array, Y: Array, unlabelled: Array, *, n_fitting: int, penalty: float, device: str
) -> Predictions:
    """Predict by ridge regression with the kernel exp(−|x − y|²).

    The unlabelled rows are predicted from all labelled rows. The labelled rows after the first
    `n_fitting` are also predicted, from only those first ones.
    """
    points = _extend_points(labelled)
    gram = np.zeros((len(labelled), len(labelled)), np.float32)
    for start in range(0, len(labelled), _BLOCK_ROWS):  # Only the lower triangle is needed.
        end = start + _BLOCK_ROWS
        gram[start:end, :end] = _gaussian_kernel(labelled[start:end], points[:end], device)
    left_out_kernel = gram[n_fitting:, :n_fitting].copy()
    np.fill_diagonal(gram, 1 + penalty)
    upper = cholesky(gram.T, overwrite_a=True, check_finite=False)

    # The leading block of the Cholesky factor is the factor for the first rows alone. So one
    # factorisation serves both fits.
    half_solved = solve_triangular(upper, Y, trans="T", check_finite=False)
    is_fitting_row = np.arange(len(Y))[:, None] < n_fitting
    right_sides = np.hstack([np.where(is_fitting_row, half_solved, 0), half_solved])
    solved = solve_triangular(upper, right_sides, check_finite=False)
    weights_of_first_rows, weights = np.hsplit(solved, 2)

    predicted_blocks = [
        _gaussian_kernel(unlabelled[start : start + _BLOCK_ROWS], points, device) @ weights
        for start in range(0, len(unlabelled), _BLOCK_ROWS)
    ]
    return Predictions(
        left_out=left_out_kernel @ weights_of_first_rows[:n_fitting],
        unlabelled=np.vstack(predicted_blocks),
    )


def _extend_points(rows: Array) -> Array:
    """Return (2y, −|y|², −1) for each row y, whose dot product with (x, 1, |x|²) is −|x − y|²."""
    squared_lengths = np.einsum("ij,ij->i", rows, rows)
    return np.column_stack([2 * rows, -squared_lengths, -np.ones_like(squared_lengths)])


def _gaussian_kernel(rows: Array, extended_points: Array, device: str) -> Array:
    """Return exp(−|x − y|²) for each row x and point y. `_extend_points` prepares the points."""
    squared_lengths = np.einsum("ij,ij->i", rows, rows)
    extended_rows = np.column_stack([rows, np.ones_like(squared_lengths), squared_lengths])
    exponents = dot_products(extended_rows, extended_points, device)
    np.clip(exponents, _LOWEST_EXPONENT, 0, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents))
