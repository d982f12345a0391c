"""SPLINCE: LEACE that leaves the covariance with the task as it was."""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.covariances import principal_axes
from erasebench_plugins.erasers.linear.projection import project_out, span
from erasebench_plugins.numerics.concept_columns import concept_matrix, task_matrix, unit_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Positive

# The edit grows as one over the sine of the angle between the concept's span and the task's.
_LEAST_SINE = 1e-6


class SPLINCE(ClosedFormEraser):
    """Like LEACE, but it also keeps the rows' covariance with the task.

    It is the smallest affine edit that does both. It needs task labels to fit, and none afterwards.

    So Cov(X', concept) = 0 and Cov(X', y) = Cov(X, y). `y` holds classes, floats or a matrix.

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

    def _solve(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        self.mean_ = moments.mean
        sigma, sigma_xz = moments.covariances(unit_columns(concept_matrix(concept)))
        variances, axes = principal_axes(sigma)
        kept = variances > self.cutoff * moments.scale**2
        whiten = axes[:, kept] / np.sqrt(variances[kept])

        A, correlations, v = np.linalg.svd(whiten.T @ sigma_xz, full_matrices=False)
        real = correlations > 1e-10  # Centred one-hot labels always have a null direction.
        A, sigma_xy = A[:, real], moments.covariance_with(unit_columns(task_matrix(y)))
        C = project_out(A.T, span(whiten.T @ sigma_xy, scale=1)).T if A.size else A
        if (np.linalg.svd(C, compute_uv=False) < _LEAST_SINE).any():
            raise erasebench.Unavailable(
                "The task and the concept covary with X along a shared direction, so no map can "
                "keep the one and remove the other."
            )
        # (CᵀA)⁻¹Cᵀ is the pseudo-inverse of C, since CᵀA = CᵀC.
        self.read_ = whiten @ np.linalg.pinv(C).T
        # W⁺A, but from Σ_xz, so that the covariance vanishes in the dropped directions too.
        self.write_ = v[real] / correlations[real, None] @ sigma_xz.T

    def _edit(self, X: Array) -> Array:
        return np.asarray(X - (X - self.mean_) @ self.read_ @ self.write_)
