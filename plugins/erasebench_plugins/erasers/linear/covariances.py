"""Covariances, and the least maps from one to another."""

import numpy as np

from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


def covariance(X: Array) -> Array:
    """Divided by the number of rows."""
    return Moments(X).covariance()


def shrunk(sigma: Array, n: int) -> Array:
    """The optimal linear shrinkage of Bodnar, Gupta and Parolya (2014)."""
    d, trace = len(sigma), np.trace(sigma)
    anisotropy = np.square(sigma).sum() - trace**2 / d
    weight = max(0.0, 1 - trace**2 / n / anisotropy) if anisotropy > 0 else 0.0
    return np.asarray(weight * sigma + (1 - weight) * trace / d * np.eye(d))


def principal_axes(sigma: Array) -> tuple[Array, Array]:
    """The eigenvalues that exceed rounding, in rising order, and their eigenvectors."""
    variances, axes = np.linalg.eigh(sigma)
    real = variances > variances.max(initial=0) * len(sigma) * np.finfo(np.float64).eps
    return variances[real], axes[:, real]


def gaussian_map(source: Array, target: Array) -> Array:
    """T = A^(−1/2)(A^(1/2) B A^(1/2))^(1/2) A^(−1/2): the least edit for which TAT = B."""
    variances, axes = principal_axes(source)
    root, inverse_root = axes * np.sqrt(variances), axes / np.sqrt(variances)
    squares, rotation = np.linalg.eigh(root.T @ target @ root)
    half = inverse_root @ (rotation * squares.clip(min=0) ** 0.25)
    return np.asarray(half @ half.T)


def ridge_for(rows: int, width: int) -> float:
    """What to add to a class's covariance before it is matched, as a share of the mean variance.

    A map that matches the sample's noise writes that noise into new rows, with the class's sign.
    """
    return max(2.0, 8 * width / rows)
