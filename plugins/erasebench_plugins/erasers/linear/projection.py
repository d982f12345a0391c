"""Orthogonal projections that remove a subspace.

A subspace is held as a basis: a matrix of shape (width, n_directions) with orthonormal columns.
"""

import numpy as np

from erasebench_plugins.numerics.concept_columns import standardise_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array

# A candidate direction is new if its angle to the known subspace has at least about this sine.
_LEAST_SINE = 1e-6
# A singular value below this share of the data's scale is rounding error.
_ROUNDING = 1e-10


def project_out(X: Array, basis: Array) -> Array:
    """Remove the subspace from each row: return X(I − UUᵀ) for the basis U, in the dtype of X."""
    if basis.shape[1] == X.shape[1]:
        # Nothing is left. The formula would leave its rounding errors, which still depend on X.
        return np.zeros_like(X)
    return np.asarray(X - X @ basis @ basis.T, dtype=X.dtype)


def new_directions(basis: Array, candidates: Array) -> Array:
    """Return the orthonormal columns to add to `basis`, so that it also spans `candidates`."""
    lengths = np.linalg.norm(candidates, axis=0)
    remainders = candidates[:, lengths > 0] / lengths[lengths > 0]
    for _ in range(2):  # One pass of Gram-Schmidt leaves rounding errors inside the span.
        remainders = remainders - basis @ (basis.T @ remainders)
    directions, singular_values, _ = np.linalg.svd(remainders, full_matrices=False)
    return directions[:, singular_values > _LEAST_SINE]


def covarying_directions(moments: Moments, labels: Array) -> Array:
    """Return a basis of the directions in which the data covaries with the columns of `labels`.

    `moments` holds the data. For one-hot labels, the directions span the differences between the
    class means.
    """
    sigma_xz = moments.covariance_with(standardise_columns(labels))
    return column_basis(sigma_xz, moments.scale)


def column_basis(matrix: Array, scale: float) -> Array:
    """Return a basis of the matrix's columns, without the directions that are rounding errors.

    `scale` is the size of a typical entry in the data from which the matrix was computed.
    """
    directions, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    return directions[:, singular_values > _ROUNDING * scale]
