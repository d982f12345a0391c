"""The control that changes nothing."""

from typing import Self

import erasebench
from erasebench_plugins.types import Array


class Original(erasebench.Eraser):
    """Leave the vectors as they are."""

    name = "original"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        return self

    def transform(self, X: Array) -> Array:
        return X.copy()
