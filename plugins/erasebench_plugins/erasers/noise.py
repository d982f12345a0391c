"""The control that adds noise to all columns alike.

A *control* is a point of reference, which tables show but do not rank. This one sees only the
*live* columns, which are those that vary.
"""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.keyed_noise import draw_keys, keyed_noise
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, Fraction, Seed


class Noise(ClosedFormEraser):
    """Mixes in Gaussian noise, without looking at the concept.

    Columns keep their mean and variance. It shows how much is hidden by blurring everything alike.

    The noise is a keyed hash of the row, so a row gets the same output in any batch.

    Args:
        strength: the share of each column's variance that is noise.
    """

    name = "noise"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True
    search_space: ClassVar = {"strength": (0.05, 0.99)}
    tradeoff = "strength"

    def __init__(self, strength: Fraction = 0.5, random_state: Seed = None):
        self.strength = strength
        self.random_state = random_state

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Store each column's mean and standard deviation, and draw the random keys of the hash."""
        self.mean_ = moments.mean
        self.spreads_ = np.sqrt(moments.variances)
        self.keys_ = draw_keys(len(self.mean_), self.random_state)

    def _transform_live(self, X: Array) -> Array:
        """Shrink each column towards its mean, and make up the lost variance with noise."""
        signal = np.sqrt(1 - self.strength) * (X - self.mean_)
        noise = np.sqrt(self.strength) * self.spreads_ * keyed_noise(X, self.keys_)
        return np.asarray(self.mean_ + signal + noise)
