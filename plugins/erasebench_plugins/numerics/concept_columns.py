"""Encode labels of any kind as a matrix of numbers, with a row for each row of the data."""

import numpy as np

import erasebench
from erasebench_plugins.types import Array


def concept_matrix(concept: erasebench.Concept) -> Array:
    """Return the concept as a float matrix of shape (n_rows, n_columns).

    Classes become one-hot columns. A number or a vector becomes columns with mean 0 and variance 1,
    without those that are constant.
    """
    if concept.kind == "categorical":
        return np.eye(len(concept.classes))[concept.values]
    return standardise_columns(concept.values.reshape(len(concept), -1))


def standardise_columns(matrix: Array) -> Array:
    """Drop the constant columns, and scale each other column to mean 0 and variance 1."""
    varying = matrix[:, np.ptp(matrix, axis=0) > 0]
    return np.asarray((varying - varying.mean(axis=0)) / varying.std(axis=0))


def task_matrix(y: Array | None) -> Array:
    """Return the task labels as a float matrix of shape (n_rows, n_columns).

    Floats and matrices are taken as quantities, and are standardised. Any other labels are taken as
    classes, and become one-hot columns.

    Raises:
        InputError: if a label is missing.
    """
    assert y is not None  # An eraser that declares `needs_task` is always given y.
    if y.ndim > 1:
        task = erasebench.Concept(y)
    elif y.dtype.kind == "f":
        task = erasebench.Concept(y, "continuous")
    else:
        task = erasebench.Concept(y, "categorical")
    if not task.known.all():
        raise erasebench.InputError(f"{(~task.known).sum()} rows have no y. Leave them out.")
    return concept_matrix(task)
