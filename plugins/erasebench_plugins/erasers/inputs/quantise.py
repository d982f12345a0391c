"""Cut a continuous or vector concept into bins, for methods that need classes.

The KRaM paper does so for INLP, RLACE and FaRM.
"""

import numpy as np

import erasebench
from erasebench_plugins.types import Array


def class_codes(concept: erasebench.Concept, bins: int) -> list[Array]:
    """Return an array of class codes, one code per row, for each dimension of the concept.

    A categorical concept has one dimension, and keeps its codes. Otherwise, each dimension is cut
    into `bins` bins, and a constant dimension is left out.
    """
    if concept.kind == "categorical":
        return [concept.values]
    dimensions = concept.values.reshape(len(concept), -1).T
    return [quantise(values, bins) for values in dimensions if np.ptp(values) > 0]


def quantise(values: Array, bins: int) -> Array:
    """Cut the values' range into equally wide bins, and return each value's bin, from 0."""
    share_of_range = (values - values.min()) / np.ptp(values)
    return np.asarray(np.minimum((bins * share_of_range).astype(int), bins - 1))
