"""Remove the unit of a matrix without changing its geometry, and find its dead columns.

All columns are divided by one number, so angles and ratios of distances stay as they were. A *dead*
column is constant, or varies by no more than a rounding error.
"""

import numpy as np

from erasebench_plugins.types import Array

# A column whose range is below this share of the widest column's range is dead.
DEAD_RANGE = 1e-12


def mean_and_scale(X: Array) -> tuple[Array, float]:
    """Return the mean row in float64, and the square root of the columns' mean variance.

    The columns of `(X - mean) / scale` then have a mean variance of 1. If all rows are equal, the
    scale is 1.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    if not np.ptp(X, axis=0).any():
        return mean, 1.0
    mean_variance = X.var(axis=0, dtype=np.float64).mean()
    return mean, float(np.sqrt(mean_variance))


def standardise_jointly(X: Array) -> Array:
    """Centre X, and divide it by the one number that gives its columns a mean variance of 1."""
    mean, scale = mean_and_scale(X)
    return np.asarray((X - mean) / scale)


def live_columns(X: Array) -> Array:
    """Return a mask of the columns that vary by more than the other columns' rounding error.

    The remaining columns are called dead. If no column varies at all, all count as live.
    """
    ranges = np.ptp(X, axis=0)
    return np.asarray(ranges >= DEAD_RANGE * ranges.max())
