"""Orthogonal projections, kept as a basis of what they remove."""

import numpy as np

from erasebench_plugins.common.types import Array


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
