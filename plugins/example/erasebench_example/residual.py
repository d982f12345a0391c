"""An eraser whose fitted state is two scikit-learn models."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, Ridge

import erasebench


class Residual(erasebench.Eraser):
    """Predict the concept from the row, and subtract what that prediction explains of the row.

    Args:
        penalty: of the ridge regression that predicts the concept.
    """

    name = "residual"
    concept_kinds = ("categorical", "continuous", "vector")

    def __init__(self, penalty: float = 1.0):
        self.penalty = penalty

    def fit(self, X: NDArray[Any], y: Any = None, *, concept: erasebench.Concept) -> Self:
        labels = concept.values
        if concept.kind == "categorical":
            labels = labels[:, None] == np.unique(labels)[1:]
        self.reader_ = Ridge(self.penalty).fit(X.astype(float), labels.astype(float))
        self.writer_ = LinearRegression().fit(self._read(X), X - X.mean(axis=0))
        return self

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(X - self.writer_.predict(self._read(X)), X.dtype)

    def _read(self, X: NDArray[Any]) -> Any:
        return self.reader_.predict(X).reshape(len(X), -1)
