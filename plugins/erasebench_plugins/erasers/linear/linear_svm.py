"""An exact linear SVM that is cheap to fit again with fewer directions."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from erasebench_plugins.types import Array

_MOST_STEPS = 100


class SquaredHingeSVM:
    """Minimises ½(‖w‖² + b²) + C Σ max(0, 1 − s(x·w + b))², as scikit-learn's LinearSVC does.

    The loss is quadratic in the rows inside the margin, so Newton's method ends exactly. Their
    moments are kept between steps and fits, and only rows that cross the margin change them.

    Args:
        rows: with a last column of ones, for the intercept.
        gram: rowsᵀrows, which the classifiers of all classes share.
    """

    def __init__(self, rows: Array, gram: Array, signs: Array, C: float):
        self._rows, self._signs, self._C = rows, signs, C
        self._whole = gram, signs @ rows
        self._longest = np.sqrt(np.einsum("ij,ij->i", rows, rows).max())
        self._inside = np.ones(len(rows), bool)
        self._gram, self._pull = self._whole

    def weights(self, removed: Array) -> Array:
        """w for rows that have lost the orthonormal directions `removed`."""
        removed = np.pad(removed, ((0, 1), (0, 0)))
        w, margins = np.zeros(len(removed)), np.zeros(len(self._rows))
        for step in range(_MOST_STEPS):
            goal = self._newton_goal(removed)
            if self._inside.all() and np.linalg.norm(goal) * self._longest < 1:
                return goal[:-1]  # Too short for any row to leave the margin.
            reached = self._signs * (self._rows @ goal)
            if np.array_equal(reached < 1, self._inside):
                return goal[:-1]
            # The first goal comes from the last fit's rows. Any start will do, so it is taken.
            current = self._loss(w, margins) if step else np.inf
            while self._loss(goal, reached) > current:
                goal, reached = (w + goal) / 2, (margins + reached) / 2
                if np.allclose(goal, w, 1e-12, 0):
                    return w[:-1]
            w, margins = goal, reached
            self._count_only(margins < 1)
        return w[:-1]

    def _newton_goal(self, removed: Array) -> Array:
        """Solves (P·gram·P + I/2C) w = P·pull, for the projection P."""
        product = self._gram @ removed
        # Removed directions get a large diagonal, or their rounding errors would be blown up.
        diagonal = self._gram.trace() / len(removed)
        half = (removed @ (removed.T @ product) + diagonal * removed) / 2 - product
        system = np.hstack([removed, half]) @ np.hstack([half, removed]).T
        system += self._gram
        system[np.diag_indices_from(system)] += 1 / (2 * self._C)
        pull = self._pull - removed @ (removed.T @ self._pull)
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, pull, check_finite=False))

    def _count_only(self, inside: Array) -> None:
        """From the nearest of three starts: the last rows, all rows, or none."""
        starts = [
            (self._inside, self._gram, self._pull),
            (np.ones_like(inside), *self._whole),
            (np.zeros_like(inside), *map(np.zeros_like, self._whole)),
        ]
        before, gram, pull = min(starts, key=lambda start: np.count_nonzero(start[0] != inside))
        for sign, crossed in ((1, inside & ~before), (-1, before & ~inside)):
            if crossed.any():
                rows = self._rows[crossed]
                gram, pull = (
                    gram + sign * (rows.T @ rows),
                    pull + sign * (self._signs[crossed] @ rows),
                )
        self._inside, self._gram, self._pull = inside, gram, pull

    def _loss(self, w: Array, margins: Array) -> float:
        return float(w @ w / 2 + self._C * np.square(np.maximum(0, 1 - margins)).sum())
