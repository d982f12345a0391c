"""A concept of any kind as a matrix of numbers."""

import numpy as np

import erasebench
from erasebench_plugins.types import Array


def concept_matrix(concept: erasebench.Concept) -> Array:
    """One-hot classes, or standardised columns."""
    if concept.kind == "categorical":
        return np.eye(len(concept.classes))[concept.values]
    return unit_columns(concept.values.reshape(len(concept), -1))


def unit_columns(matrix: Array) -> Array:
    """The columns that vary, each with mean 0 and variance 1."""
    columns = matrix[:, np.ptp(matrix, axis=0) > 0]
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))


def task_matrix(y: Array | None) -> Array:
    """Task labels as `concept_matrix` gives them. Floats are quantities, and the rest classes."""
    assert y is not None  # `needs_task` sees to that.
    if y.ndim > 1:
        task = erasebench.Concept(y)
    else:
        task = erasebench.Concept(y, "continuous" if y.dtype.kind == "f" else "categorical")
    if not task.known.all():
        raise erasebench.InputError(f"{(~task.known).sum()} rows have no y. Leave them out.")
    return concept_matrix(task)
