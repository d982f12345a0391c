"""Centring: shift each class so that its mean equals the mean of all rows."""

import numpy as np

from erasebench_plugins.erasers.batch_effects.class_maps import ClassMapEraser
from erasebench_plugins.types import Array


class Centring(ClassMapEraser):
    """Shifts each class so that all classes have the same mean.

    This is the simplest correction for a language or a batch, and changes nothing within a class.
    It is an oracle: it must be told the class of every row that it erases.
    """

    name = "centring"
    citation = (
        "Jindřich Libovický, Rudolf Rosa, Alexander Fraser 2020. On the Language Neutrality of "
        "Pre-trained Multilingual Representations. arXiv:2004.05160."
    )

    def _scales_and_centres(
        self, counts: Array, means: Array, variances: Array
    ) -> tuple[Array, Array]:
        """Return a scale of 1 everywhere, and each class's mean as its centre."""
        return np.ones_like(means), means
