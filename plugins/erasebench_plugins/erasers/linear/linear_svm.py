"""An exact linear SVM that is cheap to refit after each projection of the eraser INLP."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from erasebench_plugins.types import Array

_MOST_NEWTON_STEPS = 100


class _ActiveSet(NamedTuple):
    """A set of rows, with the two sums over them that a Newton step needs."""

    #: Whether each row is in the set.
    mask: Array
    #: Σ x·xᵀ over the set.
    gram: Array
    #: Σ s·x over the set, where s is the row's sign.
    signed_sum: Array


class SquaredHingeSVM:
    """A linear SVM that minimises ½(‖w‖² + b²) + C Σ max(0, 1 − s(x·w + b))².

    That is the objective of scikit-learn's LinearSVC. Only the rows with a margin s(x·w + b) below
    1 add to it. These rows are called *active*. For a given active set the objective is quadratic,
    so Newton's method ends at the exact minimum. The sums over the active rows are kept between
    steps and between fits, and only rows that enter or leave the set change them.

    Args:
        rows: the data with a last column of ones for the intercept, of shape (n_rows, width + 1).
        gram: rowsᵀ·rows, which the classifiers of all classes share.
        signs: each row's class s, as 1 or −1.
        C: the penalty on errors.
    """

    def __init__(self, rows: Array, gram: Array, signs: Array, C: float):
        self._rows = rows
        self._signs = signs
        self._C = C
        self._longest_row = np.sqrt(np.einsum("ij,ij->i", rows, rows).max())
        self._all_rows = _ActiveSet(np.ones(len(rows), bool), gram, signs @ rows)
        self._active = self._all_rows

    def fit_weights(self, removed: Array) -> Array:
        """Return the best weights w, without the intercept, for rows that have lost a subspace.

        `removed` is an orthonormal basis of that subspace, of shape (width, n_directions).
        """
        removed = np.pad(removed, ((0, 1), (0, 0)))  # The intercept's column is never removed.
        w = np.zeros(len(removed))  # The weights, followed by the intercept.
        margins = np.zeros(len(self._rows))
        for step in range(_MOST_NEWTON_STEPS):
            # The solution for the active set is the minimum if it keeps the same rows active.
            new_w = self._solve_for_active_set(removed)
            if self._active.mask.all() and np.linalg.norm(new_w) * self._longest_row < 1:
                return new_w[:-1]  # The weights are too small for any margin to reach 1.
            new_margins = self._signs * (self._rows @ new_w)
            if np.array_equal(new_margins < 1, self._active.mask):
                return new_w[:-1]

            # Halve the step until the loss does not rise. The first step comes from the previous
            # fit's active set. It only serves as a start, so it is always taken in full.
            loss_to_beat = np.inf if step == 0 else self._loss(w, margins)
            while self._loss(new_w, new_margins) > loss_to_beat:
                new_w = (w + new_w) / 2
                new_margins = (margins + new_margins) / 2
                if np.allclose(new_w, w, rtol=1e-12, atol=0):
                    return w[:-1]
            w = new_w
            margins = new_margins
            self._update_active_set(margins < 1)
        return w[:-1]

    def _solve_for_active_set(self, removed: Array) -> Array:
        """Return the weights and intercept that are best if the active set stays as it is.

        They solve (P·G·P + I/2C)·w = P·v. G and v are the active set's `gram` and `signed_sum`,
        and P = I − UUᵀ projects off the basis U that is `removed`.
        """
        gram = self._active.gram
        signed_sum = self._active.signed_sum

        # PGP = G + U·Hᵀ + H·Uᵀ, which is cheaper than multiplying by P. H also adds a large
        # diagonal along the removed directions, or their rounding errors would be blown up.
        gram_removed = gram @ removed
        mean_diagonal = gram.trace() / len(removed)
        H = (removed @ (removed.T @ gram_removed) + mean_diagonal * removed) / 2 - gram_removed
        system = np.hstack([removed, H]) @ np.hstack([H, removed]).T
        system += gram
        system[np.diag_indices_from(system)] += 1 / (2 * self._C)

        right_side = signed_sum - removed @ (removed.T @ signed_sum)
        cholesky = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(cholesky, right_side, check_finite=False))

    def _update_active_set(self, mask: Array) -> None:
        """Make the rows of `mask` the active set, adding and subtracting as few rows as possible.

        The sums start from whichever is nearest: the current set, all rows, or no rows.
        """
        no_rows = _ActiveSet(
            mask=np.zeros_like(mask),
            gram=np.zeros_like(self._all_rows.gram),
            signed_sum=np.zeros_like(self._all_rows.signed_sum),
        )
        nearest = min(
            (self._active, self._all_rows, no_rows),
            key=lambda start: np.count_nonzero(start.mask != mask),
        )
        gram = nearest.gram
        signed_sum = nearest.signed_sum

        entering = mask & ~nearest.mask
        if entering.any():
            rows = self._rows[entering]
            gram = gram + rows.T @ rows
            signed_sum = signed_sum + self._signs[entering] @ rows
        leaving = nearest.mask & ~mask
        if leaving.any():
            rows = self._rows[leaving]
            gram = gram - rows.T @ rows
            signed_sum = signed_sum - self._signs[leaving] @ rows
        self._active = _ActiveSet(mask, gram, signed_sum)

    def _loss(self, w: Array, margins: Array) -> float:
        """Return the objective for the weights w, under which the rows have these margins."""
        return float(w @ w / 2 + self._C * np.square(np.maximum(0, 1 - margins)).sum())
