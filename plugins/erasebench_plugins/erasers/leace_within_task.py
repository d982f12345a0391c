"""LEACE, fitted on the part of the rows that the task label does not explain.

LEACE makes the smallest affine edit that leaves no covariance with the concept. The *task* `y` is
what should still be predictable afterwards.
"""

import warnings
from typing import Self

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.numerics.concept_columns import task_matrix
from erasebench_plugins.types import Array


class LEACEWithinTask(LEACE):
    """Removes only the differences in the concept that show among rows with the same task label.

    It fits LEACE after taking out each task class's mean, so a task that goes with the concept
    survives. The result is one affine map, which needs no label when it is used.

    If the task labels are floats, a linear regression on them is taken out instead.

    Args:
        shrinkage: shrink the covariance towards a multiple of the identity.
        tolerance: a direction is kept if its correlation with the concept is below this.
    """

    name = "leace-within-task"
    needs_task = True
    spares_task = True  # It is made to keep a task that correlates with the concept.

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Fit LEACE on the residuals of X given the task labels y."""
        assert y is not None  # An eraser that declares `needs_task` is always given y.
        super().fit(_task_residuals(X.astype(np.float64), y), concept=concept)
        # The residuals have a mean of 0, but the edit is applied to whole rows.
        self.mean_ = X.mean(axis=0, dtype=np.float64)
        if self.write_.size == 0:  # LEACE found no direction to remove.
            warnings.warn(
                "leace-within-task changes nothing: rows with the same task label show no "
                "difference by the concept.",
                stacklevel=3,
            )
        return self


def _task_residuals(X: Array, y: Array) -> Array:
    """Return X minus its least-squares prediction from the task labels y."""
    if y.ndim == 1 and y.dtype.kind != "f" and not pd.isna(y).any():
        # Subtract each class's mean. There may be too many classes for one-hot columns.
        class_means = pd.DataFrame(X).groupby(y).transform("mean").to_numpy()
        return np.asarray(X - class_means)
    labels = task_matrix(y)  # This also refuses missing labels.
    X = X - X.mean(axis=0)
    slopes = np.linalg.lstsq(labels, X)[0]
    return np.asarray(X - labels @ slopes)
