"""The KRaM paper's metric A_k, computed with a k-d tree and Python sets."""

from sklearn.neighbors import KDTree

from erasebench_plugins.types import Array


def alignment(X: Array, Z: Array, k: int) -> float:
    """Return the mean share of a row's k nearest neighbours in `X` that it also has in `Z`."""
    neighbours_in_x = KDTree(X).query(X, k + 1, return_distance=False)
    neighbours_in_z = KDTree(Z).query(Z, k + 1, return_distance=False)
    shared_counts = [
        len(set(before[1:]) & set(after[1:]))  # The nearest is the row itself.
        for before, after in zip(neighbours_in_x, neighbours_in_z, strict=True)
    ]
    return sum(shared_counts) / (len(X) * k)
