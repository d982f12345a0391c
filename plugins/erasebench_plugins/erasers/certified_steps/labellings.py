"""Turn a concept or a task of any kind into one or more *labellings*: a class for each row."""

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.erasers.transport_steps.groups import group_concept
from erasebench_plugins.types import Array

# Both are multiples of 4, since `leakage-bound` speaks of a number's quartiles.
_BINS_OF_A_NUMBER = 12
_BINS_OF_A_DIMENSION = 4


def concept_labellings(concept: erasebench.Concept) -> list[Array]:
    """Return the labellings that the codes must hide: of the concept, and of each attribute.

    Each numbers its classes from 0 without gaps, and has at least two.
    """
    labellings = _labellings_of(concept)
    for attribute in concept.attributes.values():
        labellings += _labellings_of(attribute)
    if concept.kind == "vector":
        # Clusters of the whole vectors catch what the dimensions show only together.
        labellings.append(group_concept(concept).groups.numpy())

    distinct: dict[bytes, Array] = {}
    for labelling in labellings:
        # Numbered by first occurrence, labellings that differ only in their names are equal.
        classes, names = pd.factorize(labelling)
        if len(names) > 1:
            distinct[classes.tobytes()] = classes
    return list(distinct.values())


def quantile_bins(values: Array, bins: int = _BINS_OF_A_NUMBER) -> Array:
    """Cut numbers into bins of about equal size, and return each one's bin, from 0 without gaps.

    Equal numbers share a bin. If there are no more distinct numbers than bins, each gets its own.
    """
    _, value_of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= bins:
        return value_of_row
    # By its middle rank, a very common value such as 0 is parted from the values next to it.
    middle_ranks = np.cumsum(counts) - counts / 2
    _, bin_of_value = np.unique(
        (bins * middle_ranks / len(values)).astype(int), return_inverse=True
    )
    return np.asarray(bin_of_value[value_of_row])


def indicators(labellings: list[Array]) -> Array:
    """Return a matrix of 0 and 1, with a column for each class of each labelling in turn."""
    columns = [classes[:, None] == np.arange(classes.max() + 1) for classes in labellings]
    return np.hstack(columns, dtype=np.float64)


def _labellings_of(concept: erasebench.Concept) -> list[Array]:
    """Return a concept's classes, or the bins of each of its dimensions."""
    if concept.kind == "categorical":
        return [concept.values]
    if concept.kind == "continuous":
        return [quantile_bins(concept.values)]
    return [quantile_bins(values, _BINS_OF_A_DIMENSION) for values in concept.values.T]
