"""Controls that resemble an eraser in all but its knowledge of the concept."""

from typing import Self

import numpy as np
from scipy.stats import ortho_group

import erasebench
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Seed

_ROWS = 4000
# Of the data's spread. An edit that is smaller along a direction is rounding.
_ROUNDING = 1e-4


class MatchedControl(erasebench.Eraser):
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = evens_scales = True

    def __init__(self, of: str = LEACE.name, random_state: Seed = None):
        self.of = of
        self.random_state = random_state

    def _model(self, X: Array, concept: erasebench.Concept) -> erasebench.Eraser:
        """The eraser that it resembles, fitted."""
        eraser = erasebench.eraser(self.of)
        if eraser.needs_concept or eraser.needs_task:
            raise erasebench.InputError(f"{self.of} needs further labels. Give another as `of`.")
        if "random_state" in eraser.get_params():
            eraser.set_params(random_state=self.random_state)
        eraser.__dict__.update(evens_scales=False)  # That is done already, if it is wanted.
        return eraser.fit(X, concept=concept)

    def _moves(self, eraser: erasebench.Eraser, X: Array) -> Array:
        if not eraser.keeps_axes:
            raise erasebench.Unavailable(f"{self.of} changes the axes, so its edit has no size.")
        return np.asarray(eraser.transform(X) - X)


class ShuffledLabels(MatchedControl):
    """Another eraser, fitted on shuffled labels.

    The labels then say nothing about the rows. Any effect that remains comes from the kind of edit,
    and not from the concept.

    Args:
        of: the name of an installed eraser.
    """

    name = "shuffled-labels"

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        order = np.random.default_rng(self.random_state).permutation(len(X))
        self.eraser_ = self._model(X, concept[order])
        return self

    def transform(self, X: Array) -> Array:
        return self.eraser_.transform(X)


class RandomSubspace(MatchedControl):
    """Removes a random subspace, of as many dimensions as another eraser's edits span.

    It never aims at the concept. It shows how much harm comes from losing that many dimensions.

    Args:
        of: the name of an installed eraser that keeps the axes.
    """

    name = "random-subspace"
    keeps_axes = True

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        moments, moves = Moments(X), self._moves(self._model(X, concept), X[:_ROWS].astype(float))
        spreads = np.linalg.svd(moves - moves.mean(axis=0), compute_uv=False) / len(moves) ** 0.5
        rank = np.count_nonzero(spreads > _ROUNDING * moments.scale)
        directions = np.random.default_rng(self.random_state).normal(size=(X.shape[1], rank))
        self.mean_, self.basis_ = moments.mean, np.linalg.qr(directions).Q
        return self

    def transform(self, X: Array) -> Array:
        return np.asarray(X - (X - self.mean_) @ self.basis_ @ self.basis_.T, X.dtype)


class RandomEdit(MatchedControl):
    """Moves each row exactly as far as another eraser does, but in a randomly turned direction.

    It never aims at the concept. It shows how much harm comes from an edit of that size.

    Args:
        of: the name of an installed eraser that keeps the axes.
    """

    name = "random-edit"
    keeps_axes = True

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.eraser_, width = self._model(X, concept), X.shape[1]
        self.turn_ = (
            ortho_group.rvs(width, random_state=self.random_state) if width > 1 else -np.eye(1)
        )
        return self

    def transform(self, X: Array) -> Array:
        return np.asarray(X + self._moves(self.eraser_, X) @ self.turn_, X.dtype)
