"""The base class of INLP and RLACE, which remove a subspace that predicts classes."""

from typing import Self

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.quantise import class_codes
from erasebench_plugins.erasers.linear.projection import project_out
from erasebench_plugins.numerics.scaling import DEAD_RANGE, live_columns
from erasebench_plugins.types import Array


class ProjectionEraser(erasebench.Eraser):
    """An eraser that projects off a subspace. A subclass finds it, in `_find_subspace`.

    A continuous concept is cut into bins, which serve as classes. A vector concept gets one
    projection for each dimension. As in the KRaM paper, each is fitted on the original rows, and
    they are applied in order. Their product is not a projection: a later one can bring back part of
    what an earlier one removed.

    Attributes:
        basis_: the orthonormal bases of all these subspaces, side by side as columns.
        ends_: for each subspace, the index in `basis_` just past its last column.
    """

    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    #: A parameter of each subclass: the number of bins into which a continuous concept is cut.
    bins: int

    def _find_subspace(self, X: Array, codes: Array, n_concept_dimensions: int) -> Array:
        """Return an orthonormal basis, as columns, of the directions to remove for these classes.

        It is called once for each of the concept's `n_concept_dimensions`, with each row's class
        or bin in `codes`.
        """
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Find a subspace for each dimension of the concept."""
        codes_by_dimension = class_codes(concept, self.bins)
        n_dimensions = len(codes_by_dimension)

        # The search sees only the columns that vary. Any weight on a constant column, even a
        # rounding error, would write what was removed into that column.
        is_live = live_columns(X)
        X_live = X if is_live.all() else X[:, is_live]
        bases = [self._find_subspace(X_live, codes, n_dimensions) for codes in codes_by_dimension]
        ranks = [basis.shape[1] for basis in bases]
        all_bases = np.zeros((X.shape[1], sum(ranks)))
        all_bases[is_live] = np.hstack(bases)

        # The last projection also sets the tiny columns to 0.
        tiny_axes = _axes_of_tiny_columns(X)
        ranks[-1] += tiny_axes.shape[1]
        self.basis_ = np.hstack([all_bases, tiny_axes])
        self.ends_ = np.cumsum(ranks)
        return self

    def transform(self, X: Array) -> Array:
        """Project off one subspace after another."""
        for basis in np.split(self.basis_, self.ends_[:-1], axis=1):
            X = project_out(X, basis)
        return X

    def low_rank_edit(self) -> tuple[Array, Array, Array] | None:
        """Return the projection as an edit, if there is only one."""
        if len(self.ends_) > 1:
            return None
        return np.zeros(len(self.basis_)), self.basis_, self.basis_.T


def _axes_of_tiny_columns(X: Array) -> Array:
    """Return a one-hot column for each column of X whose values are all tiny, but not all 0.

    The encoder MiniLM gives two such columns. An attacker can scale them up, and read the concept
    there.
    """
    largest_values = np.maximum(X.max(axis=0), -X.min(axis=0))
    is_tiny = (largest_values > 0) & (largest_values < DEAD_RANGE * np.ptp(X, axis=0).max())
    return np.asarray(np.arange(X.shape[1])[:, None] == np.flatnonzero(is_tiny))
