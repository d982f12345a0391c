"""LEACE on what the task leaves unexplained."""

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

    For a task of floats, its linear regression is taken out.

    Args:
        shrinkage: shrink the covariance towards a multiple of the identity.
        tolerance: directions whose correlation with the concept is below this stay.
    """

    name = "leace-within-task"
    needs_task = spares_task = True

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        assert y is not None  # `needs_task` sees to that.
        super().fit(_unexplained(X.astype(np.float64), y), concept=concept)
        self.mean_ = X.mean(axis=0, dtype=np.float64)
        if not self.write_.size:
            warnings.warn(
                "leace-within-task changes nothing: rows with the same task label show no "
                "difference by the concept.",
                stacklevel=3,
            )
        return self


def _unexplained(X: Array, y: Array) -> Array:
    if y.ndim == 1 and y.dtype.kind != "f" and not pd.isna(y).any():  # There may be thousands.
        return np.asarray(X - pd.DataFrame(X).groupby(y).transform("mean").to_numpy())
    labels, X = task_matrix(y), X - X.mean(axis=0)
    return np.asarray(X - labels @ np.linalg.lstsq(labels, X)[0])
