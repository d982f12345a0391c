"""The control that removes the directions of largest variance, whatever they mean.

A *control* is a point of reference, which tables show but do not rank. This one sees only the
*live* columns, which are those that vary.
"""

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

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Store the fewest leading principal axes that together hold `strength` of the variance."""
        self.mean_ = moments.mean
        rising_variances, rising_axes = principal_axes(moments.covariance())
        variances = rising_variances[::-1]
        axes = rising_axes[:, ::-1]
        variance_of_earlier_axes = np.cumsum(variances) - variances
        self.basis_ = axes[:, variance_of_earlier_axes < self.strength * variances.sum()]

    def _transform_live(self, X: Array) -> Array:
        """Project the stored axes off the centred rows, and add the mean back."""
        return np.asarray(project_out(X - self.mean_, self.basis_) + self.mean_)
