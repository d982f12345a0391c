"""A_k with a k-d tree and Python sets."""

from sklearn.neighbors import KDTree

from erasebench_plugins.types import Array


def alignment(X: Array, Z: Array, k: int) -> float:
    before, after = (KDTree(each).query(each, k + 1, return_distance=False) for each in (X, Z))
    shared = [
        len(set(old[1:]) & set(new[1:]))  # The nearest is the row itself.
        for old, new in zip(before, after, strict=True)
    ]
    return sum(shared) / (len(X) * k)
