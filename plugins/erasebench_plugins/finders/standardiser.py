"""Standardise columns, so that an encoder's scale and its few large columns sway no finder."""

import numpy as np

import erasebench
from erasebench_plugins.types import Array

#: A column's spread counts as at least this share of the mean spread, so that a column that hardly
#: varies is not scaled up.
_MIN_RELATIVE_SPREAD = 0.01


class Standardiser:
    """A function that gives each column mean 0 and standard deviation 1 on a finder's train rows.

    It is fitted on all rows of `search`, the finder's training data, whether labelled or not.
    """

    def __init__(self, search: erasebench.Search) -> None:
        rows = np.vstack([search.X, search.unlabelled])
        self._mean = rows.mean(axis=0)
        spreads = rows.std(axis=0)
        min_spread = _MIN_RELATIVE_SPREAD * spreads.mean()
        if min_spread == 0:  # No column varies.
            min_spread = 1.0
        self._spreads = np.maximum(spreads, min_spread)

    def __call__(self, X: Array) -> Array:
        """Return the rows, standardised as the train rows were."""
        return np.asarray((X - self._mean) / self._spreads, np.float32)
