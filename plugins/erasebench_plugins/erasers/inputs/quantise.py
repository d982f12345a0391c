"""How the KRaM paper gives continuous and vector concepts to methods that need classes."""

import numpy as np

import erasebench
from erasebench_plugins.types import Array


def class_codes(concept: erasebench.Concept, bins: int) -> list[Array]:
    """Class codes for each dimension that varies: as they are, or equal bins of its range."""
    if concept.kind == "categorical":
        return [concept.values]
    columns = concept.values.reshape(len(concept), -1).T
    return [quantise(column, bins) for column in columns if np.ptp(column) > 0]


def quantise(values: Array, bins: int) -> Array:
    shares = (values - values.min()) / np.ptp(values)
    return np.asarray(np.minimum((bins * shares).astype(int), bins - 1))
