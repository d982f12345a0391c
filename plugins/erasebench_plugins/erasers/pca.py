"""The control that removes the widest directions, whatever they mean."""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.common.live_eraser import LiveColumnEraser
from erasebench_plugins.common.moments import covariance, principal_axes
from erasebench_plugins.common.projection import project_out
from erasebench_plugins.common.types import Array, Fraction


class DropComponents(LiveColumnEraser):
    """Project out the leading principal components, without looking at the concept.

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

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        self.mean_ = X.mean(axis=0)
        variances, axes = principal_axes(covariance(X))
        variances, axes = variances[::-1], axes[:, ::-1]
        removed_before = np.cumsum(variances) - variances
        self.basis_ = axes[:, removed_before < self.strength * variances.sum()]

    def _edit(self, X: Array) -> Array:
        return np.asarray(project_out(X - self.mean_, self.basis_) + self.mean_)
