"""Estimate covariance matrices, and find the linear map that turns one into another."""

import numpy as np

from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


def covariance(X: Array) -> Array:
    """Return the covariance matrix of the columns of X, divided by the number of rows."""
    return Moments(X).covariance()


def shrink_covariance(sigma: Array, n_rows: int) -> Array:
    """Blend a sample covariance of `n_rows` rows with the identity, scaled to the same trace.

    The weight is the optimal linear shrinkage of Bodnar, Gupta and Parolya (2014).
    """
    width = len(sigma)
    trace = np.trace(sigma)
    # The squared distance from sigma to that multiple of the identity.
    anisotropy = np.square(sigma).sum() - trace**2 / width
    weight = max(0.0, 1 - trace**2 / n_rows / anisotropy) if anisotropy > 0 else 0.0
    return np.asarray(weight * sigma + (1 - weight) * trace / width * np.eye(width))


def principal_axes(sigma: Array) -> tuple[Array, Array]:
    """Return a covariance's eigenvalues in rising order, and its eigenvectors as columns.

    Eigenvalues that are only rounding error are left out, together with their eigenvectors.
    """
    variances, axes = np.linalg.eigh(sigma)
    rounding_error = variances.max(initial=0) * len(sigma) * np.finfo(np.float64).eps
    is_nonzero = variances > rounding_error
    return variances[is_nonzero], axes[:, is_nonzero]


def gaussian_transport_map(source: Array, target: Array) -> Array:
    """Return the matrix T that gives centred rows of covariance `source` the covariance `target`.

    Of all such maps it moves the rows least: it is the optimal transport between two Gaussians.
    With A for `source` and B for `target`, T = A^(−1/2)(A^(1/2) B A^(1/2))^(1/2) A^(−1/2). It is
    symmetric, and TAT = B. Directions in which A has no variance are mapped to 0.
    """
    variances, axes = principal_axes(source)
    root = axes * np.sqrt(variances)
    inverse_root = axes / np.sqrt(variances)
    eigenvalues, eigenvectors = np.linalg.eigh(root.T @ target @ root)
    factor = inverse_root @ (eigenvectors * eigenvalues.clip(min=0) ** 0.25)
    return np.asarray(factor @ factor.T)


def default_ridge(n_rows: int, width: int) -> float:
    """Return what to add to the diagonal of a class's covariance before it is matched to another.

    The result is a multiple of the columns' mean variance, and grows as the class's `n_rows` fall.
    Without this ridge, the map would also match the sample's noise. It would write that noise into
    new rows, in a way that depends on their class and so reveals the class.
    """
    return max(2.0, 8 * width / n_rows)
