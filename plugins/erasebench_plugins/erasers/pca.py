"""The control that removes the widest directions, whatever they mean."""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.covariances import principal_axes
from erasebench_plugins.erasers.linear.projection import project_out
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Fraction


class DropComponents(ClosedFormEraser):
    """Removes the leading principal components, without looking at the concept.

    A strong concept often lies along them. It shows how much is hidden by simply dropping the
    largest variation.

    Args:
        strength: the share of the variance to remove, rounded up to whole components.
    """

    name = "pca"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True
    search_space: ClassVar = {"strength": (0.01, 0.95)}
    tradeoff = "strength"

    def __init__(self, strength: Fraction = 0.5):
        self.strength = strength

    def _solve(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        self.mean_ = moments.mean
        variances, axes = principal_axes(moments.covariance())
        variances, axes = variances[::-1], axes[:, ::-1]
        removed_before = np.cumsum(variances) - variances
        self.basis_ = axes[:, removed_before < self.strength * variances.sum()]

    def _edit(self, X: Array) -> Array:
        return np.asarray(project_out(X - self.mean_, self.basis_) + self.mean_)
