"""The control that changes nothing.

A *control* is a point of reference, which tables show but do not rank.
"""

from typing import Self

import erasebench
from erasebench_plugins.types import Array


class Original(erasebench.Eraser):
    """Leaves the vectors as they are.

    It shows how much of the concept can be read before any erasure. Every other method is measured
    against it.
    """

    name = "original"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Do nothing, since there is nothing to learn."""
        return self

    def transform(self, X: Array) -> Array:
        """Return a copy of X."""
        return X.copy()
