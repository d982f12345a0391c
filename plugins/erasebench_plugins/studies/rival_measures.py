"""The measures that the KRaM paper's Appendix B sets against A_k. Each takes distance matrices."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import digamma, rel_entr

from erasebench_plugins.types import Array


def distances(X: Array, metric: str) -> Array:
    """No row is its own neighbour."""
    matrix = np.asarray(squareform(pdist(X, metric)))
    np.fill_diagonal(matrix, np.inf)
    return matrix


def ksg(x: Array, z: Array, k: int) -> float:
    """Mutual information in nats by the second estimator of Kraskov et al., from max-norms."""
    nearest = np.argpartition(np.maximum(x, z), k - 1)[:, :k]
    within = [
        (each <= np.take_along_axis(each, nearest, 1).max(1, keepdims=True)).sum(1)
        for each in (x, z)
    ]
    return float(digamma(k) - 1 / k - digamma(within).sum(0).mean() + digamma(len(x)))


def degree_changes(x: Array, z: Array, k: int) -> dict[str, float]:
    """How far the rows' shares of all edges in the k-neighbour graph have moved."""
    before, after = _degree_shares(x, k), _degree_shares(z, k)
    return {
        "KL": float(rel_entr(before, after).sum()),
        "L2": float(np.linalg.norm(before - after)),
        "L1": float(np.abs(before - after).sum()),
    }


def _degree_shares(matrix: Array, k: int) -> Array:
    # A row's own k edges count too, so no share is 0.
    degrees = k + np.bincount(np.argpartition(matrix, k - 1)[:, :k].ravel(), minlength=len(matrix))
    return np.asarray(degrees / degrees.sum())
