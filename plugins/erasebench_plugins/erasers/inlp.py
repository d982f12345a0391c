"""INLP: project out one linear classifier after another."""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import erasebench
from erasebench_plugins.common.projection import new_directions, project_out
from erasebench_plugins.common.scaling import standardised
from erasebench_plugins.common.types import Array, Count, Positive


class INLP(erasebench.Eraser):
    """Iterative nullspace projection: remove the directions that linear SVMs use, in rounds.

    Args:
        rounds: the most classifiers to remove. It stops sooner when their weights vanish.
        C: the SVM's penalty on errors, for inputs scaled to a mean variance of 1.
    """

    name = "inlp"
    concept_kinds = ("categorical",)
    citation = "Ravfogel, Elazar, Gonen, Twiton, Goldberg 2020. Null It Out. arXiv:2004.07667."

    def __init__(self, rounds: Count = 35, C: Positive = 1.0):
        self.rounds = rounds
        self.C = C

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        classes = np.unique(concept.values)
        # One classifier for two classes, otherwise one per class against the rest.
        targets = np.where(concept.values == classes[:, None], 1.0, -1.0)[len(classes) == 2 :]
        rows = standardised(X)
        self.basis_ = np.empty((X.shape[1], 0))
        for _ in range(self.rounds):
            weights = np.column_stack([linear_svm(rows, signs, self.C) for signs in targets])
            # A classifier whose scores hardly vary has zero weights, up to rounding.
            useful = (rows @ weights).std(axis=0) > 1e-3
            directions = new_directions(self.basis_, weights[:, useful])
            if not directions.size:
                break
            self.basis_ = np.hstack([self.basis_, directions])
            rows = project_out(rows, directions)
        return self

    def transform(self, X: Array) -> Array:
        return project_out(X, self.basis_)

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.1 + 2e-10 * min(self.rounds, 10) * rows * width**2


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
