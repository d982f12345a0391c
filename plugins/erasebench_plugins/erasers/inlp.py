"""INLP: project out one linear classifier after another."""

from typing import ClassVar

import numpy as np

from erasebench_plugins.erasers.linear.linear_svm import SquaredHingeSVM
from erasebench_plugins.erasers.linear.projection import ProjectionEraser, new_directions
from erasebench_plugins.types import Array, Bins, Count, Positive

# The authors' 35 rounds on two classes remove this many directions.
_DIRECTIONS = 35


class INLP(ProjectionEraser):
    """Iterative nullspace projection: removes the directions that linear classifiers use.

    Each round trains a linear SVM for the concept, and projects the rows off its direction. More
    rounds remove more directions, and with them more of everything else.

    Args:
        rounds: the most rounds; it stops sooner when the weights vanish. The default is 35 for two
            classes, and otherwise as many as remove about 35 directions in all.
        C: the SVM's penalty on errors, for inputs scaled to a mean variance of 1.
        bins: equal parts into which each dimension of a continuous or vector concept is cut.
    """

    name = "inlp"
    revision = 2
    method_family = "linear"
    shown_as: ClassVar = {"continuous": "INLP_Q", "vector": "INLP_Q"}
    search_space: ClassVar = {"rounds": (1, 100, "log"), "C": (1e-4, 100.0, "log")}
    tradeoff = "rounds"
    citation = (
        "Shauli Ravfogel, Yanai Elazar, Hila Gonen, Michael Twiton, Yoav Goldberg 2020. Null It "
        "Out: Guarding Protected Attributes by Iterative Nullspace Projection. arXiv:2004.07667."
    )

    def __init__(self, rounds: Count | None = None, C: Positive = 1.0, bins: Bins = 10):
        self.rounds = rounds
        self.C = C
        self.bins = bins

    def _subspace(self, X: Array, codes: Array, dimensions: int) -> Array:
        classes = np.unique(codes)
        # One classifier for two classes, otherwise one per class against the rest.
        positives = classes[1:] if len(classes) == 2 else classes
        targets = np.where(codes == positives[:, None], 1.0, -1.0)
        rows = np.empty((len(X), X.shape[1] + 1))
        rows[:, :-1], rows[:, -1] = X, 1
        rows[:, :-1] -= rows[:, :-1].mean(axis=0)
        rows[:, :-1] /= np.sqrt(np.einsum("ij,ij->", rows[:, :-1], rows[:, :-1]) / X.size) or 1
        gram = rows.T @ rows
        svms = [SquaredHingeSVM(rows, gram, signs, self.C) for signs in targets]
        basis = np.empty((X.shape[1], 0))
        for _ in range(self.rounds or max(1, _DIRECTIONS // (len(targets) * dimensions))):
            weights = np.column_stack([svm.weights(basis) for svm in svms])
            # A classifier whose scores hardly vary has zero weights, up to rounding.
            useful = (weights * (gram[:-1, :-1] @ weights)).sum(axis=0) > 1e-6 * len(X)
            directions = new_directions(basis, weights[:, useful])
            if not directions.size:
                break
            basis = np.hstack([basis, directions])
        return basis

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.1 + 5e-10 * rows * width**2
