"""The attacker that reads any smooth function."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg import cholesky, solve_triangular

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.distances import products
from erasebench_plugins.audit.moments import View, blended_over_forms
from erasebench_plugins.audit.targets import Scores, fitting_rows
from erasebench_plugins.types import Array, BatchSize, Positive

_Choices = Annotated[tuple[Positive, ...], Field(min_length=1)]
# The time of one fit grows with the cube of its rows, so more than these are shared among several.
_ROWS_PER_FIT = 6000
# So many rows of the kernel matrix are made at a time, which keeps them in the processor's cache.
_BLOCK_ROWS = 256


class Kernel(Scorer):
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

    def scores(self, attack: erasebench.Attack) -> Scores:
        return blended_over_forms(attack, self._fits, rows=self.rows)

    def _fits(self, view: View, Y: Array, device: str) -> Iterator[Scores]:
        known, unknown = view[0][-len(Y) :], view[1]
        typical = max(2 * float(known.var(axis=0).sum()), 1e-20)  # The mean squared distance.
        fits, count = math.ceil(len(Y) / _ROWS_PER_FIT), fitting_rows(len(Y))
        for sharpness, penalty in product(self.sharpness, self.penalties):
            scale = np.float32(math.sqrt(sharpness / typical))
            rehearsed = np.empty_like(Y[count:])
            predicted = np.zeros((len(unknown), Y.shape[1]), np.float32)
            for first in range(fits):
                rows = np.arange(first, len(Y), fits)
                is_rehearsed = rows >= count
                scores = _regression(
                    (scale * known[rows], scale * unknown),
                    Y[rows],
                    int((~is_rehearsed).sum()),
                    penalty / fits,
                    device,
                )
                rehearsed[rows[is_rehearsed] - count] = scores.rehearsed
                predicted += scores.unlabelled / fits
            yield Scores(rehearsed, predicted)


def _regression(view: View, Y: Array, count: int, penalty: float, device: str) -> Scores:
    """Predict the unlabelled rows from all labelled ones, and the last from the first `count`."""
    known, unknown = view
    points = _as_points(known)
    gram = np.zeros((len(known), len(known)), np.float32)
    for start in range(0, len(known), _BLOCK_ROWS):  # Only its lower triangle is needed.
        end = start + _BLOCK_ROWS
        gram[start:end, :end] = _gaussian(known[start:end], points[:end], device)
    across = gram[count:, :count].copy()
    np.fill_diagonal(gram, 1 + penalty)
    upper = cholesky(gram.T, overwrite_a=True, check_finite=False)

    # The factor's leading block is that of the first rows, so rehearsing needs no second factor.
    halfway = solve_triangular(upper, Y, trans="T", check_finite=False)
    of_first_rows = np.where(np.arange(len(Y))[:, None] < count, halfway, 0)
    solved = solve_triangular(upper, np.hstack([of_first_rows, halfway]), check_finite=False)
    rehearsal_weights, weights = np.hsplit(solved, 2)
    predicted = [
        _gaussian(unknown[start : start + _BLOCK_ROWS], points, device) @ weights
        for start in range(0, len(unknown), _BLOCK_ROWS)
    ]
    return Scores(across @ rehearsal_weights[:count], np.vstack(predicted))


def _as_points(rows: Array) -> Array:
    """Return (2y, −|y|², −1) for each row y, whose product with (x, 1, |x|²) is −|x − y|²."""
    squares = np.einsum("ij,ij->i", rows, rows)
    return np.column_stack([2 * rows, -squares, -np.ones_like(squares)])


def _gaussian(rows: Array, points: Array, device: str) -> Array:
    squares = np.einsum("ij,ij->i", rows, rows)
    exponents = products(np.column_stack([rows, np.ones_like(squares), squares]), points, device)
    # Smaller values lead to subnormal numbers, with which arithmetic is a hundred times slower.
    np.clip(exponents, -20, 0, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents))
