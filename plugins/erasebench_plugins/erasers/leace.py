"""LEACE: the least change after which no linear model can read the concept.

Let Σ be the covariance of X, Σ_xz its covariance with the concept, and μ its mean. W = Σ^(−1/2)
whitens X, and U is an orthonormal basis of WΣ_xz. LEACE maps a row x to x − W⁺UUᵀW(x − μ).
"""

import warnings
from typing import ClassVar, NamedTuple, Self

import numpy as np

import erasebench
from erasebench_plugins.erasers.linear.covariances import principal_axes, shrink_covariance
from erasebench_plugins.numerics.concept_columns import concept_matrix, standardise_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, NonNegative

# From this many rows of float32, Σ is first computed in float32, which is faster.
_FAST_PATH_ROWS = 20_000
# That Σ is used only if every direction has more than this share of the largest variance.
_FAST_PATH_LEAST_VARIANCE = 1e-5
# Centred one-hot labels always have a direction whose correlation is 0 up to this rounding error.
_ZERO_CORRELATION = 1e-10


class _Statistics(NamedTuple):
    """All that LEACE needs to know of the train rows."""

    mean: Array
    #: The non-zero eigenvalues of Σ, in rising order.
    variances: Array
    #: Their eigenvectors, as columns.
    axes: Array
    #: The covariance of X with the concept, of shape (width, n_concept_columns).
    sigma_xz: Array


class LEACE(erasebench.Eraser):
    """Makes the smallest affine edit that leaves no covariance with the concept.

    It has a closed form, and no linear model can then predict the concept in the train rows.
    Non-linear models often still can.

    Args:
        shrinkage: shrink the covariance of X towards a multiple of the identity.
        tolerance: a direction is kept if its correlation with the concept is below this. At 0 the
            covariance vanishes exactly, at the price of removing directions of pure noise.
    """

    name = "leace"
    method_family = "linear"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    is_usual = True  # `erasebench.scrub` uses this eraser if none is named.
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
        """Compute the edit, and store it as two thin matrices.

        `read_`, which is WU, measures how far a row lies along each of the concept's directions.
        `write_`, which is (W⁺U)ᵀ, turns those amounts into the vector to subtract.
        """
        # With unit variance, the tolerance means the same for any unit or class size.
        labels = standardise_columns(concept_matrix(concept))
        statistics = self._fast_statistics(X, labels)
        if statistics is None:
            statistics = self._exact_statistics(X, labels)
        self.mean_, variances, axes, sigma_xz = statistics

        whitening = axes / np.sqrt(variances)
        U, correlations, Vt = np.linalg.svd(whitening.T @ sigma_xz, full_matrices=False)
        is_removed = correlations > max(self.tolerance, _ZERO_CORRELATION)
        if len(variances) > 0 and is_removed.sum() >= len(variances):
            warnings.warn(
                f"leace makes all rows equal: the concept spans all {len(variances)} dimensions of "
                "the data, as it does with more classes than dimensions. Merge classes, or use "
                "transport or kram, which are not linear.",
                stacklevel=3,
            )
        self.read_ = whitening @ U[:, is_removed]
        # W⁺U is computed from Σ_xz. The eigenvectors of Σ would give it too, but their rounding
        # errors would write the concept into columns that are constant.
        self.write_ = (Vt[is_removed] / correlations[is_removed, None]) @ sigma_xz.T
        return self

    def transform(self, X: Array) -> Array:
        """Subtract from each row its part along the concept's directions."""
        return np.asarray(X - (X - self.mean_) @ self.read_ @ self.write_, dtype=X.dtype)

    def low_rank_edit(self) -> tuple[Array, Array, Array]:
        """Return the three arrays that `transform` uses."""
        return self.mean_, self.read_, self.write_

    def _exact_statistics(self, X: Array, labels: Array) -> _Statistics:
        """Compute the statistics of X and the labels in float64."""
        moments = Moments(X)
        sigma, sigma_xz = moments.covariances(labels)
        variances, axes = self._decompose(sigma, len(X))
        return _Statistics(moments.mean, variances, axes, sigma_xz)

    def _fast_statistics(self, X: Array, labels: Array) -> _Statistics | None:
        """Compute the statistics with Σ in float32, or return None if that is unsafe or needless.

        LEACE's guarantee needs an exact Σ_xz. Σ may be approximate, as long as no direction is
        lost.
        """
        if X.dtype != np.float32 or len(X) < _FAST_PATH_ROWS:
            return None
        moments = Moments(X)
        with np.errstate(over="ignore", invalid="ignore"):
            sigma, sigma_xz = moments.fast_covariances(labels)
        if not 1e-20 < sigma.trace() < np.inf:  # The products were beyond float32's range.
            return None

        variances, axes = self._decompose(sigma, len(X))
        has_lost_an_axis = len(variances) < len(sigma)
        if has_lost_an_axis or variances[0] <= _FAST_PATH_LEAST_VARIANCE * variances[-1]:
            return None
        return _Statistics(moments.mean, variances, axes, sigma_xz)

    def _decompose(self, sigma: Array, n_rows: int) -> tuple[Array, Array]:
        """Shrink Σ if `shrinkage` is set, and return its non-zero eigenvalues and eigenvectors."""
        if self.shrinkage:
            sigma = shrink_covariance(sigma, n_rows)
        return principal_axes(sigma)
