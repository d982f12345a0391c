"""INLP with a LinearSVC in each round (Ravfogel et al. 2020)."""

import numpy as np
from scipy.linalg import orth
from sklearn.svm import LinearSVC

from erasebench_plugins.types import Array


def projection(X: Array, labels: Array, rounds: int) -> Array:
    P = identity = np.eye(X.shape[1])
    weights = []
    for _ in range(rounds):
        weights.append(LinearSVC(C=1.0).fit(X @ P, labels).coef_)
        basis = orth(np.vstack(weights).T)
        P = identity - basis @ basis.T
    return P
