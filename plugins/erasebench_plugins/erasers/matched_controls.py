"""Controls that resemble an eraser in all but its knowledge of the concept.

A *control* is a point of reference, which tables show but do not rank. An eraser's *edit* is the
vector by which it moves a row. It *keeps the axes* if its output has the input's columns.
"""

from typing import Self

import numpy as np
from scipy.stats import ortho_group

import erasebench
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Seed

# The rank of an eraser's edits is measured on up to this many rows.
_MOST_ROWS = 4000
# An edit whose size along a direction is below this share of the data's scale is rounding error.
_ROUNDING = 1e-4


class MatchedControl(erasebench.Eraser):
    """A control that imitates one property of another eraser, whose name is the parameter `of`."""

    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True
    evens_scales = True  # Columns in very different units are rescaled before `fit`.

    def __init__(self, of: str = LEACE.name, random_state: Seed = None):
        self.of = of
        self.random_state = random_state

    def _fit_matched_eraser(self, X: Array, concept: erasebench.Concept) -> erasebench.Eraser:
        """Fit the eraser that is named by `of`, with its default settings, and return it."""
        eraser = erasebench.eraser(self.of)
        if eraser.needs_concept or eraser.needs_task:
            raise erasebench.InputError(f"{self.of} needs further labels. Give another as `of`.")
        if "random_state" in eraser.get_params():
            eraser.set_params(random_state=self.random_state)
        # If the columns' scales are to be evened, that was done before X reached this control.
        eraser.evens_scales = False
        return eraser.fit(X, concept=concept)

    def _edits(self, eraser: erasebench.Eraser, X: Array) -> Array:
        """Return the vector by which the fitted eraser moves each row of X."""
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
        """Shuffle the labels among the rows, and fit the other eraser on them."""
        order = np.random.default_rng(self.random_state).permutation(len(X))
        self.eraser_ = self._fit_matched_eraser(X, concept[order])
        return self

    def transform(self, X: Array) -> Array:
        """Return the output of the eraser that was fitted on shuffled labels."""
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
        """Count the dimensions that the other eraser's edits span, and draw as many directions."""
        eraser = self._fit_matched_eraser(X, concept)
        edits = self._edits(eraser, X[:_MOST_ROWS].astype(float))
        singular_values = np.linalg.svd(edits - edits.mean(axis=0), compute_uv=False)
        edit_stds = singular_values / len(edits) ** 0.5
        moments = Moments(X)
        rank = np.count_nonzero(edit_stds > _ROUNDING * moments.scale)

        directions = np.random.default_rng(self.random_state).normal(size=(X.shape[1], rank))
        self.mean_ = moments.mean
        self.basis_ = np.linalg.qr(directions).Q
        return self

    def transform(self, X: Array) -> Array:
        """Project the random directions off each row, around the mean of the train rows."""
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
        """Fit the other eraser, and draw `turn_`, a random orthogonal matrix."""
        self.eraser_ = self._fit_matched_eraser(X, concept)
        width = X.shape[1]
        if width > 1:
            self.turn_ = ortho_group.rvs(width, random_state=self.random_state)
        else:
            self.turn_ = -np.eye(1)  # With one column, the only other direction is the opposite.
        return self

    def transform(self, X: Array) -> Array:
        """Add to each row the other eraser's edit of it, multiplied by the orthogonal matrix."""
        return np.asarray(X + self._edits(self.eraser_, X) @ self.turn_, X.dtype)
