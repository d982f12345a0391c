"""Remove the input's units without changing its geometry."""

import numpy as np

from erasebench_plugins.types import Array


def centre_and_scale(X: Array) -> tuple[Array, float]:
    """The mean, and the one factor that gives the centred columns a mean variance of 1."""
    variance = X.var(axis=0, dtype=np.float64).mean()
    varies = np.ptp(X, axis=0).any()
    return X.mean(axis=0, dtype=np.float64), float(np.sqrt(variance)) if varies else 1.0


def live_columns(X: Array) -> Array:
    """Those that vary by more than the others' rounding; all of them, if none does."""
    ranges = np.ptp(X, axis=0)
    return np.asarray(ranges >= 1e-12 * ranges.max())


def standardised(X: Array) -> Array:
    mean, scale = centre_and_scale(X)
    return np.asarray((X - mean) / scale)
