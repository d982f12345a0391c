"""The control that replaces each row with noise, and so keeps nothing.

A *control* is a point of reference, which tables show but do not rank.
"""

from typing import Self

import erasebench
from erasebench_plugins.erasers.inputs.keyed_noise import draw_keys, keyed_noise
from erasebench_plugins.types import Array, Seed


class Random(erasebench.Eraser):
    """Replaces each vector with standard normal noise.

    Nothing of the concept is left, and nothing of anything else. It shows that hiding alone is
    easy, and earns no score.

    The noise is a keyed hash of the row, so a row gets the same output in any batch.
    """

    name = "random"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True

    def __init__(self, random_state: Seed = None):
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Draw the random keys of the hash."""
        self.keys_ = draw_keys(X.shape[1], self.random_state)
        return self

    def transform(self, X: Array) -> Array:
        """Return standard normal noise in the shape of X. Equal rows get equal noise."""
        return keyed_noise(X, self.keys_).astype(X.dtype)
