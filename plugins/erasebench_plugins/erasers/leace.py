"""LEACE: the least change after which no linear model can read the concept."""

import warnings
from typing import ClassVar, Self

import numpy as np

import erasebench
from erasebench_plugins.erasers.linear.covariances import principal_axes, shrunk
from erasebench_plugins.numerics.concept_columns import concept_matrix, unit_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, NonNegative

# From so many rows Σ is first multiplied in float32. That stands if no axis has a smaller share of
# the widest one's variance.
_MANY_ROWS, _NARROWEST = 20_000, 1e-5
# The mean, the variances along Σ's axes, those axes, and Σ_xz.
_Statistics = tuple[Array, Array, Array, Array]


class LEACE(erasebench.Eraser):
    """Makes the smallest affine edit that leaves no covariance with the concept.

    It has a closed form, and no linear model can then predict the concept in the training rows.
    Non-linear models often still can.

    Args:
        shrinkage: shrink the covariance of X towards a multiple of the identity.
        tolerance: directions whose correlation with the concept is below this stay. At 0 the
            covariance vanishes exactly, at the price of removing directions of pure noise.
    """

    name = "leace"
    method_family = "linear"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = keeps_axes = True
    is_usual = True  # `erasebench.scrub` takes it if no eraser is named.
    search_space: ClassVar = {"shrinkage": [True, False], "tolerance": (1e-3, 0.5, "log")}
    tradeoff = "tolerance"
    citation = (
        "Nora Belrose, David Schneider-Joseph, Shauli Ravfogel, Ryan Cotterell, Edward Raff, "
        "Stella Biderman 2023. LEACE: Perfect Linear Concept Erasure in Closed Form. "
        "arXiv:2306.03819."
    )

    def __init__(self, shrinkage: bool = True, tolerance: NonNegative = 0.01):
        self.shrinkage = shrinkage
        self.tolerance = tolerance

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        # Unit variance, so that the tolerance means the same for any unit or class size.
        labels = unit_columns(concept_matrix(concept))
        self.mean_, variances, axes, sigma_xz = self._rough(X, labels) or self._exact(X, labels)
        whiten = axes / np.sqrt(variances)

        u, correlations, v = np.linalg.svd(whiten.T @ sigma_xz, full_matrices=False)
        # The floor drops the null direction that centred one-hot labels always have.
        kept = correlations > max(self.tolerance, 1e-10)
        if kept.sum() >= len(variances) > 0:
            warnings.warn(
                f"leace makes all rows equal: the concept spans all {len(variances)} dimensions of "
                "the data, as it does with more classes than dimensions. Merge classes, or use "
                "transport or kram, which are not linear.",
                stacklevel=3,
            )
        # W⁺U, but from Σ_xz: the eigenvectors' rounding would write the concept into a dead column.
        self.read_, self.write_ = (
            whiten @ u[:, kept],
            v[kept] / correlations[kept, None] @ sigma_xz.T,
        )
        return self

    def _exact(self, X: Array, labels: Array) -> _Statistics:
        moments = Moments(X)
        sigma, sigma_xz = moments.covariances(labels)
        return moments.mean, *self._axes(sigma, len(X)), sigma_xz

    def _rough(self, X: Array, labels: Array) -> _Statistics | None:
        """The guarantee needs Σ_xz exact, and of Σ only that it loses no axis."""
        if X.dtype != np.float32 or len(X) < _MANY_ROWS:
            return None
        moments = Moments(X)
        with np.errstate(over="ignore", invalid="ignore"):
            sigma, sigma_xz = moments.rough_covariances(labels)
        if not 1e-20 < sigma.trace() < np.inf:  # Beyond float32's range.
            return None
        variances, axes = self._axes(sigma, len(X))
        # Rough sums could also write the concept into a constant column.
        narrowest = min(variances[0], sigma.diagonal().min())
        if len(variances) < len(sigma) or narrowest <= _NARROWEST * variances[-1]:
            return None
        return moments.mean, variances, axes, sigma_xz

    def _axes(self, sigma: Array, rows: int) -> tuple[Array, Array]:
        return principal_axes(shrunk(sigma, rows) if self.shrinkage else sigma)

    def transform(self, X: Array) -> Array:
        return np.asarray(X - (X - self.mean_) @ self.read_ @ self.write_, dtype=X.dtype)
