"""INLP: project out one linear classifier after another."""

from typing import ClassVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from erasebench_plugins.common.projection import ProjectionEraser, new_directions, project_out
from erasebench_plugins.common.scaling import standardised
from erasebench_plugins.common.types import Array, Bins, Count, Positive

# The authors' 35 rounds on two classes remove this many directions.
_DIRECTIONS = 35


class INLP(ProjectionEraser):
    """Iterative nullspace projection: remove the directions that linear SVMs use, in rounds.

    Args:
        rounds: the most rounds; it stops sooner when the weights vanish. The default is 35 for two
            classes, and otherwise as many as remove about 35 directions in all.
        C: the SVM's penalty on errors, for inputs scaled to a mean variance of 1.
        bins: equal parts into which each dimension of a continuous or vector concept is cut.
    """

    name = "inlp"
    shown_as: ClassVar = {"continuous": "INLP_Q", "vector": "INLP_Q"}
    search_space: ClassVar = {"rounds": (1, 100, "log"), "C": (1e-4, 100.0, "log")}
    tradeoff = "rounds"
    citation = "Ravfogel, Elazar, Gonen, Twiton, Goldberg 2020. Null It Out. arXiv:2004.07667."

    def __init__(self, rounds: Count | None = None, C: Positive = 1.0, bins: Bins = 10):
        self.rounds = rounds
        self.C = C
        self.bins = bins

    def _subspace(self, X: Array, codes: Array, dimensions: int) -> Array:
        classes = np.unique(codes)
        # One classifier for two classes, otherwise one per class against the rest.
        targets = np.where(codes == classes[:, None], 1.0, -1.0)[len(classes) == 2 :]
        rows = standardised(X)
        basis = np.empty((X.shape[1], 0))
        for _ in range(self.rounds or max(1, _DIRECTIONS // (len(targets) * dimensions))):
            weights = np.column_stack([linear_svm(rows, signs, self.C) for signs in targets])
            # A classifier whose scores hardly vary has zero weights, up to rounding.
            useful = (rows @ weights).std(axis=0) > 1e-3
            directions = new_directions(basis, weights[:, useful])
            if not directions.size:
                break
            basis = np.hstack([basis, directions])
            rows = project_out(rows, directions)
        return basis

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.1 + 2e-10 * 20 * rows * width**2


def linear_svm(X: Array, signs: Array, C: float) -> Array:
    """The w that, with an intercept b, minimises ½(‖w‖² + b²) + C Σ max(0, 1 − s(x·w + b))².

    The loss is piecewise quadratic, so Newton's method ends exactly, in a few steps.
    """
    signed = np.column_stack([X, np.ones(len(X))]) * signs[:, None]
    ridge = np.eye(signed.shape[1]) / (2 * C)

    def loss(w: Array) -> float:
        return float(w @ w / 2 + C * np.square(np.maximum(0, 1 - signed @ w)).sum())

    w = np.zeros(signed.shape[1])
    for _ in range(100):
        active = signed @ w < 1
        violators = signed[active]
        goal = cho_solve(cho_factor(violators.T @ violators + ridge), violators.sum(axis=0))
        if np.array_equal(signed @ goal < 1, active):
            return np.asarray(goal[:-1])
        step, current = goal - w, loss(w)
        while loss(w + step) > current:
            step /= 2
        w = w + step
    return w[:-1]
