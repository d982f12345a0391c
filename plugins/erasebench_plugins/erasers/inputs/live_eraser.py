"""An eraser that edits rows in their own space, in float64, and cannot write into dead columns."""

from typing import Self

import numpy as np

import erasebench
from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class LiveColumnEraser(erasebench.Eraser):
    """Subclasses write `_learn` and `_edit`, which see only the columns that vary.

    A dead column comes out constant. Left as it was, it could be scaled up and read.
    """

    evens_scales = keeps_axes = True

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        raise NotImplementedError

    def _edit(self, X: Array) -> Array:
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.live_ = live_columns(X)
        self.dead_values_ = np.median(X[:, ~self.live_], axis=0)
        self._fit_live(X, y, concept)
        return self

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        self._learn(self._live(X), y, concept)

    def transform(self, X: Array) -> Array:
        return self._widened(self._edit(self._live(X)), like=X)

    def _live(self, X: Array) -> Array:
        return X[:, self.live_].astype(np.float64, order="C")

    def _widened(self, edited: Array, like: Array) -> Array:
        Z = np.empty(like.shape, like.dtype)
        Z[:, self.live_], Z[:, ~self.live_] = edited, self.dead_values_
        return Z


class ClosedFormEraser(LiveColumnEraser):
    """Subclasses write `_solve` in place of `_learn`. It gets moments, so X is never copied."""

    def _solve(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        raise NotImplementedError

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        self._solve(Moments(X, self.live_), y, concept)
