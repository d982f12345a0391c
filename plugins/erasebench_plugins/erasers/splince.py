"""SPLINCE: LEACE that leaves the covariance with the task as it was.

Let W whiten X, and let μ be its mean. A and B are orthonormal bases of WΣ_xz and WΣ_xy, the
whitened covariances with the concept and with the task. C = A − BBᵀA is the part of A that is
orthogonal to B. SPLINCE maps a row x to x − W⁺A(CᵀA)⁻¹CᵀW(x − μ).

This eraser sees only the *live* columns, which are those that vary.
"""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.covariances import principal_axes
from erasebench_plugins.erasers.linear.projection import column_basis, project_out
from erasebench_plugins.numerics.concept_columns import (
    concept_matrix,
    standardise_columns,
    task_matrix,
)
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Positive

# The edit grows as one over the sine of the angle between the concept's span and the task's.
# Below this sine, the two spans count as sharing a direction.
_LEAST_SINE = 1e-6
# Centred one-hot labels always have a direction whose correlation is 0 up to this rounding error.
_ZERO_CORRELATION = 1e-10


class SPLINCE(ClosedFormEraser):
    """Like LEACE, but it also keeps the rows' covariance with the task.

    It is the smallest affine edit that does both. It needs task labels to fit, and none afterwards.

    The output Z has Cov(Z, concept) = 0 and Cov(Z, y) = Cov(X, y). The task `y` holds classes,
    floats or a matrix.

    Args:
        cutoff: whitening drops directions with under this share of the columns' mean variance.
    """

    name = "splince"
    method_family = "linear"
    concept_kinds = ("categorical", "continuous", "vector")
    needs_task = True
    search_space: ClassVar = {"cutoff": (1e-8, 0.3, "log")}
    citation = (
        "Floris Holstege, Shauli Ravfogel, Bram Wouters 2025. Preserving Task-Relevant "
        "Information Under Linear Concept Removal. arXiv:2506.10703."
    )

    def __init__(self, cutoff: Positive = 1e-6):
        self.cutoff = cutoff

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Compute the edit, and store it as two thin matrices.

        `read_` measures how far a row lies along each of the concept's directions, and `write_`
        turns those amounts into the vector to subtract.
        """
        self.mean_ = moments.mean
        sigma, sigma_xz = moments.covariances(standardise_columns(concept_matrix(concept)))
        sigma_xy = moments.covariance_with(standardise_columns(task_matrix(y)))

        variances, axes = principal_axes(sigma)
        is_above_cutoff = variances > self.cutoff * moments.scale**2
        whitening = axes[:, is_above_cutoff] / np.sqrt(variances[is_above_cutoff])

        U, correlations, Vt = np.linalg.svd(whitening.T @ sigma_xz, full_matrices=False)
        is_nonzero = correlations > _ZERO_CORRELATION
        A = U[:, is_nonzero]
        if A.size == 0:  # There is nothing to remove.
            C = A
        else:
            B = column_basis(whitening.T @ sigma_xy, scale=1)
            C = project_out(A.T, B).T

        # The singular values of C are the sines of the angles between the spans of A and B.
        if (np.linalg.svd(C, compute_uv=False) < _LEAST_SINE).any():
            raise erasebench.Unavailable(
                "The task and the concept covary with X along a shared direction, so no map can "
                "keep the one and remove the other."
            )
        # (CᵀA)⁻¹Cᵀ is the pseudo-inverse of C, since CᵀA = CᵀC.
        self.read_ = whitening @ np.linalg.pinv(C).T
        # This is (W⁺A)ᵀ. Computing it from Σ_xz makes the covariance vanish also in the directions
        # that the whitening dropped.
        self.write_ = (Vt[is_nonzero] / correlations[is_nonzero, None]) @ sigma_xz.T

    def low_rank_edit(self) -> tuple[Array, Array, Array] | None:
        """Return the three arrays that `transform` uses, unless it also resets dead columns."""
        return (self.mean_, self.read_, self.write_) if self.live_.all() else None

    def _transform_live(self, X: Array) -> Array:
        """Subtract from each row its part along the concept's directions."""
        return np.asarray(X - (X - self.mean_) @ self.read_ @ self.write_)
