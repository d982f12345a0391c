"""An example of an eraser, whose fitted state is two scikit-learn models."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, Ridge

import erasebench


class Residual(erasebench.Eraser):
    """Predict the concept from the row, and subtract what that prediction explains of the row.

    Args:
        penalty: the L2 penalty of the ridge regression that predicts the concept.
    """

    name = "residual"
    concept_kinds = ("categorical", "continuous", "vector")

    def __init__(self, penalty: float = 1.0):
        self.penalty = penalty

    def fit(self, X: NDArray[Any], y: Any = None, *, concept: erasebench.Concept) -> Self:
        """Fit `reader_`, which predicts the concept, and `writer_`, which maps that to rows."""
        labels = concept.values
        if concept.kind == "categorical":
            # One column for each class but the first, which the others imply.
            labels = labels[:, None] == np.unique(labels)[1:]
        self.reader_ = Ridge(self.penalty).fit(X.astype(float), labels.astype(float))
        self.writer_ = LinearRegression().fit(self._predict_concept(X), X - X.mean(axis=0))
        return self

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return the rows, less the part that their predicted concept explains."""
        explained = self.writer_.predict(self._predict_concept(X))
        return np.asarray(X - explained, X.dtype)

    def _predict_concept(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return the predicted concept as a matrix, even if it has only one column."""
        return np.reshape(self.reader_.predict(X), (len(X), -1))
