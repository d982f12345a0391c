"""Base classes for erasers that edit rows in their own space, and leave out the dead columns.

A column is dead if it is constant in the train rows, or varies only by a rounding error beside the
other columns. The other columns are live. An attacker can scale a dead column up and read whatever
is in it. So these erasers never write into a dead column, and their output holds a constant there.
"""

from typing import Self

import numpy as np

import erasebench
from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class LiveColumnEraser(erasebench.Eraser):
    """An eraser whose subclasses see only the live columns, in float64.

    A subclass writes `_fit_live` and `_transform_live`.

    Attributes:
        live_: a mask of the live columns.
        dead_values_: the constant that each dead column has in the output, which is its median.
    """

    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Learn the erasure from the live columns of the train rows."""
        raise NotImplementedError

    def _transform_live(self, X: Array) -> Array:
        """Return the erased form of the live columns X, in the same shape."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Find the live columns, and fit the erasure on a float64 copy of them."""
        self._find_live_columns(X)
        self._fit_live(self._select_live_columns(X), y, concept)
        return self

    def transform(self, X: Array) -> Array:
        """Erase the live columns, and fill each dead column with its constant."""
        erased = self._transform_live(self._select_live_columns(X))
        return self._restore_dead_columns(erased, like=X)

    def _find_live_columns(self, X: Array) -> None:
        """Store which columns of the train rows are live, and the medians of the dead ones."""
        self.live_ = live_columns(X)
        self.dead_values_ = np.median(X[:, ~self.live_], axis=0)

    def _select_live_columns(self, X: Array) -> Array:
        """Return a float64 copy of the live columns."""
        return X[:, self.live_].astype(np.float64, order="C")

    def _restore_dead_columns(self, erased: Array, like: Array) -> Array:
        """Return the erased columns and the dead ones, in the shape and dtype of `like`."""
        Z = np.empty(like.shape, like.dtype)
        Z[:, self.live_] = erased
        Z[:, ~self.live_] = self.dead_values_
        return Z


class ClosedFormEraser(LiveColumnEraser):
    """An eraser that is fitted from means and covariances alone, and so never copies X.

    A subclass writes `_fit_moments` instead of `_fit_live`.
    """

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Learn the erasure from the moments of the live columns of the train rows."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Find the live columns, and fit the erasure on their moments."""
        self._find_live_columns(X)
        self._fit_moments(Moments(X, columns=self.live_), y, concept)
        return self
