"""Columns in very different units, such as an income beside a rating, and how they are evened."""

import numpy as np

from erasebench.arrays import Array

# From about this ratio on, shrinkage, learning rates and distances see only the widest columns.
_UNEVEN = 64


def column_scales(X: Array) -> Array | None:
    """What to divide each column by, or None if they are even enough.

    These are powers of two, so dividing rounds nothing.
    """
    ranges = np.ptp(X, axis=0).astype(np.float64) if len(X) else np.zeros(X.shape[1])
    live = ranges > 1e-12 * ranges.max()
    if not (live.any() and np.isfinite(ranges).all()):
        return None
    # Embeddings have a few columns of mere rounding, which must neither count nor grow.
    narrow = np.quantile(ranges[live], 0.05, method="lower")
    if ranges.max() < _UNEVEN * narrow:
        return None
    return np.asarray(2 ** np.log2(np.where(live, ranges.clip(narrow), ranges.max())).round())


def divided(X: Array, scales: Array | None) -> Array:
    return X if scales is None else np.asarray(X / scales, X.dtype)


def evened(X: Array, Z: Array, scales: Array | None) -> tuple[Array, Array]:
    """An input, and its output too if that has kept the input's units."""
    has_units = X.shape == Z.shape and scales is not None and column_scales(Z) is not None
    return divided(X, scales), divided(Z, scales if has_units else None)
