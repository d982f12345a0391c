"""INLP with a LinearSVC in each round (Ravfogel et al. 2020)."""

import numpy as np
from scipy.linalg import orth
from sklearn.svm import LinearSVC

from erasebench_plugins.types import Array


def projection(X: Array, labels: Array, rounds: int) -> Array:
    """Return the matrix that projects out the weights of one linear classifier per round."""
    identity = np.eye(X.shape[1])
    P = identity
    weights = []
    for _ in range(rounds):
        weights.append(LinearSVC(C=1.0).fit(X @ P, labels).coef_)
        basis = orth(np.vstack(weights).T)
        P = identity - basis @ basis.T
    return P
