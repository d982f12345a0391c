"""Turn any kind of concept into *targets*: columns of numbers that a regression can predict."""

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.types import Array

_MOST_LEFT_OUT_ROWS = 5000


@cached_per_object
def regression_targets(attack: erasebench.Attack) -> Array:
    """Return the concept of an attack's labelled rows as standardised float32 columns.

    A number gives one column, and a vector gives one for each dimension. Classes give an indicator
    column each, except that two classes share a single one.
    """
    concept = attack.concept
    if concept.kind == "categorical":
        classes = np.unique(concept.values)
        if len(classes) == 2:
            classes = classes[1:]
        columns = concept.values[:, None] == classes
    else:
        columns = concept.values.reshape(len(concept), -1)
    deviations = columns.std(axis=0)
    standardised = (columns - columns.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    return np.asarray(standardised, np.float32)


def balanced_row_weights(concept: erasebench.Concept) -> Array:
    """Return a weight for each row, such that their mean is 1 and all classes weigh the same."""
    if concept.kind != "categorical":
        return np.ones(len(concept), np.float32)
    weights = 1 / np.bincount(concept.values)[concept.values]
    return np.asarray(weights / weights.mean(), np.float32)


def count_fitting_rows(n_labelled: int) -> int:
    """Return how many of the labelled rows, counted from the first, a model is fitted on.

    The last sixth, but at most 5,000 rows, is left out of the fit, to stop the training or to
    choose among models.
    """
    n_left_out = max(1, min(n_labelled // 6, _MOST_LEFT_OUT_ROWS))
    return n_labelled - n_left_out


def column_correlations(first: Array, second: Array) -> Array:
    """Return the correlation of each column of `first` with the same column of `second`.

    It is 0 where either column is constant. If one array has a single column, that column is paired
    with every column of the other array.
    """
    # Subtracting the first row makes a constant column exactly 0. Subtracting the mean may not.
    first = first - first[:1]
    second = second - second[:1]
    first = first - first.mean(axis=0, dtype=np.float64)
    second = second - second.mean(axis=0, dtype=np.float64)
    scale = np.sqrt(np.square(first).sum(axis=0)) * np.sqrt(np.square(second).sum(axis=0))
    return np.asarray((first * second).sum(axis=0) / np.where(scale > 0, scale, 1))
