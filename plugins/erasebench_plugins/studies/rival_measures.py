"""Other measures than A_k of how much an output keeps of its input (KRaM paper, Appendix B).

A_k is the share of a row's k nearest neighbours that it keeps. Each measure here compares two
matrices of distances between the same rows: one in the input, one in the output.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import digamma, rel_entr

from erasebench_plugins.types import Array


def distances(X: Array, metric: str) -> Array:
    """Return the distances between all rows, by one of SciPy's metrics.

    The diagonal is infinite, so that no row is its own neighbour.
    """
    matrix = np.asarray(squareform(pdist(X, metric)))
    np.fill_diagonal(matrix, np.inf)
    return matrix


def ksg(x_distances: Array, z_distances: Array, k: int) -> float:
    """Return the mutual information in nats, by the second estimator of Kraskov et al. (KSG).

    Both matrices must hold max-norm (Chebyshev) distances. `k` is the number of neighbours.
    """
    joint_neighbours = _nearest(np.maximum(x_distances, z_distances), k)
    # In each space, count the rows that are no further away than the furthest joint neighbour.
    counts = []
    for matrix in (x_distances, z_distances):
        radii = np.take_along_axis(matrix, joint_neighbours, axis=1).max(axis=1, keepdims=True)
        counts.append((matrix <= radii).sum(axis=1))
    n_rows = len(x_distances)
    return float(digamma(k) - 1 / k - digamma(counts).sum(axis=0).mean() + digamma(n_rows))


def degree_changes(x_distances: Array, z_distances: Array, k: int) -> dict[str, float]:
    """Return how far the rows' degrees in the k-neighbour graph have moved, by three distances.

    A row's *degree* is its number of edges, and is taken as a share of all rows' degrees. The keys
    are "KL" (Kullback–Leibler divergence), "L2" and "L1".
    """
    before = _degree_shares(x_distances, k)
    after = _degree_shares(z_distances, k)
    return {
        "KL": float(rel_entr(before, after).sum()),
        "L2": float(np.linalg.norm(before - after)),
        "L1": float(np.abs(before - after).sum()),
    }


def _degree_shares(matrix: Array, k: int) -> Array:
    """Return each row's share of the edges in the graph that joins rows to their k nearest."""
    incoming_edges = np.bincount(_nearest(matrix, k).ravel(), minlength=len(matrix))
    degrees = k + incoming_edges  # A row's own k edges count too, so no share is 0.
    return np.asarray(degrees / degrees.sum())


def _nearest(matrix: Array, k: int) -> Array:
    """Return the numbers of each row's k nearest rows by a matrix of distances, in any order."""
    return np.argpartition(matrix, k - 1)[:, :k]
