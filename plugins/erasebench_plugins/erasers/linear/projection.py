"""Orthogonal projections, kept as a basis of what they remove."""

from functools import reduce
from typing import Self

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.quantise import class_codes
from erasebench_plugins.numerics.concept_columns import unit_columns
from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


def project_out(X: Array, basis: Array) -> Array:
    """X(I − UUᵀ), for orthonormal columns U."""
    return np.asarray(X - X @ basis @ basis.T, dtype=X.dtype)


def new_directions(basis: Array, candidates: Array) -> Array:
    """Orthonormal columns that, with `basis`, span the columns of `candidates`."""
    lengths = np.linalg.norm(candidates, axis=0)
    outside = candidates[:, lengths > 0] / lengths[lengths > 0]
    for _ in range(2):  # One pass leaves rounding errors inside the span.
        outside = outside - basis @ (basis.T @ outside)
    directions, sizes, _ = np.linalg.svd(outside, full_matrices=False)
    return directions[:, sizes > 1e-6]


def covarying_directions(X: Array | Moments, labels: Array) -> Array:
    """An orthonormal basis of the span of Cov(X, labels)."""
    moments = X if isinstance(X, Moments) else Moments(X)
    return span(moments.covariance_with(unit_columns(labels)), moments.scale)


def span(columns: Array, scale: float) -> Array:
    """An orthonormal basis, less what is only rounding in numbers of this scale."""
    directions, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return directions[:, sizes > 1e-10 * scale]


class ProjectionEraser(erasebench.Eraser):
    """Removes a subspace that predicts classes. Subclasses say how to find it.

    A continuous concept is cut into bins. A vector gets one projection per dimension, each fitted
    on the original rows and applied in order, as in the KRaM paper. Their product is no projection:
    a later one can bring back part of what an earlier one removed.
    """

    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = keeps_axes = True
    bins: int

    def _subspace(self, X: Array, codes: Array, dimensions: int) -> Array:
        """An orthonormal basis to remove for one of the concept's `dimensions`."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        columns = class_codes(concept, self.bins)
        # Any weight on a dead column, even rounding, would write what was removed into it.
        live = live_columns(X)
        rows = X if live.all() else X[:, live]
        bases = [self._subspace(rows, codes, len(columns)) for codes in columns]
        self.basis_ = np.zeros((X.shape[1], sum(basis.shape[1] for basis in bases)))
        self.basis_[live] = np.hstack(bases)
        self.ends_ = np.cumsum([basis.shape[1] for basis in bases])
        # Columns that hold only a trace, as two of MiniLM's do, can be scaled up and read.
        sizes = np.maximum(X.max(axis=0), -X.min(axis=0))
        traces = np.flatnonzero((sizes > 0) & (sizes < 1e-12 * np.ptp(X, axis=0).max()))
        self.basis_ = np.hstack([self.basis_, np.arange(len(live))[:, None] == traces])
        self.ends_[-1] += len(traces)
        return self

    def transform(self, X: Array) -> Array:
        return reduce(project_out, np.split(self.basis_, self.ends_[:-1], axis=1), X)
