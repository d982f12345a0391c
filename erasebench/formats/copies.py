"""Standardise columns, so that their correlations show which are copies of each other."""

import numpy as np

from erasebench.arrays import Array

#: A column that correlates more than this with another is a copy of it.
COPY_CORRELATION = 0.999


def centred_unit_columns(matrix: Array) -> Array:
    """Return the columns centred and scaled to length 1. A constant column becomes 0.

    The dot product of two such columns is the correlation of the columns that they came from.
    """
    # Subtracting the first row makes a constant column exactly 0, which the mean may not.
    centred = matrix - matrix[:1].astype(np.float64)
    centred -= centred.mean(axis=0)
    # Dividing by the largest value keeps the squares finite. 1e-300 prevents a division by 0.
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
