"""Even out columns that are in very different units, such as an income beside a rating.

To even the columns is to divide each by its scale, which is about its range.
"""

import numpy as np

from erasebench.arrays import Array

# From about this ratio on, shrinkage, learning rates and distances see only the widest columns.
_UNEVEN_RATIO = 64
# A column whose range is below this share of the widest column's counts as constant.
_CONSTANT_SHARE = 1e-12
# Embeddings have a few columns of mere rounding, which must neither count nor grow. So the range
# of the narrow columns is this quantile of the ranges, and not their minimum.
_NARROW_QUANTILE = 0.05


def column_scales(X: Array) -> Array | None:
    """Return the number to divide each column by, or None if the columns are even enough.

    The scales are powers of two, so dividing by them rounds nothing.
    """
    if not len(X):
        return None
    ranges = np.ptp(X, axis=0).astype(np.float64)
    widest = ranges.max()
    varies = ranges > _CONSTANT_SHARE * widest
    if not (varies.any() and np.isfinite(ranges).all()):
        return None
    narrow = np.quantile(ranges[varies], _NARROW_QUANTILE, method="lower")
    if widest < _UNEVEN_RATIO * narrow:
        return None
    # A constant column gets the widest scale, so that its rounding errors do not grow.
    exact_scales = np.where(varies, ranges.clip(narrow), widest)
    return np.asarray(2 ** np.log2(exact_scales).round())


def divide_by_scales(X: Array, scales: Array | None) -> Array:
    """Return X with each column divided by its scale, in the same dtype, or X if no scales."""
    if scales is None:
        return X
    return np.asarray(X / scales, X.dtype)


def even_columns(X: Array, Z: Array, scales: Array | None) -> tuple[Array, Array]:
    """Return an eraser's input X and its output Z, with the columns of X divided by `scales`.

    Z is divided too if it seems to have kept the input's units: if it has the same shape, and its
    columns also differ widely in range.
    """
    if scales is None:
        return X, Z
    if X.shape == Z.shape and column_scales(Z) is not None:
        Z = divide_by_scales(Z, scales)
    return divide_by_scales(X, scales), Z
