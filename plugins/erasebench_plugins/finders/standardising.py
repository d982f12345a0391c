"""Free the trained finders of an encoder's units and of its few loud dimensions."""

import numpy as np

import erasebench
from erasebench_plugins.types import Array


class Standardiser:
    """Fitted on all training rows, labelled or not."""

    def __init__(self, search: erasebench.Search) -> None:
        rows = np.vstack([search.X, search.unlabelled])
        self._mean, spreads = rows.mean(axis=0), rows.std(axis=0)
        # The floor keeps a dead column from being scaled up.
        self._spreads = np.maximum(spreads, 0.01 * spreads.mean() or 1.0)

    def __call__(self, X: Array) -> Array:
        return np.asarray((X - self._mean) / self._spreads, np.float32)
