"""A_k: how many of a row's nearest neighbours are still its neighbours after erasure."""

from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.common.types import Array, Count

# Distances held at once, for each of the two spaces: 32 MB.
_BLOCK_ENTRIES = 1 << 22


class Alignment(erasebench.Metric):
    """A_k: the mean overlap of each test row's k Euclidean neighbours before and after erasure.

    It is 1 if no neighbour changes, and k/n for random output. At k = n/2 it mostly reflects each
    row's distance from the centre, so it can be high when little else survives.

    Args:
        k: neighbours per row. The default is half the test rows.
    """

    name = "alignment"
    heading = "A_k"
    higher_is_better = True
    citation = "Basu Roy Chowdhury et al. 2023. arXiv:2312.00194."

    def __init__(self, k: Count | None = None):
        self.k = k

    def score(self, evaluation: erasebench.Evaluation) -> float:
        test = evaluation.test
        return alignment(test.X, test.Z, self.k or len(test.X) // 2)


def alignment(X: Array, Z: Array, k: int, block_entries: int = _BLOCK_ENTRIES) -> float:
    """A_k, in expectation over ties broken at random, so that row order cannot matter."""
    n = len(X)
    if not 0 < k < n:
        raise erasebench.Undefined(f"A_k with k={k} needs more than {n} test rows. Lower k.")
    rows = max(1, block_entries // n)
    blocks = zip(_memberships(X, k, rows), _memberships(Z, k, rows), strict=True)
    return float(sum(np.vdot(before, after) for before, after in blocks) / (n * k))


def _memberships(vectors: Array, k: int, rows: int) -> Iterator[Array]:
    """For each block of rows, the chance that each other row is among its k nearest."""
    # Centred and in float64, or ‖x‖² − 2x·y would lose its digits.
    points = vectors.astype(np.float64)
    points -= points[0].copy()
    points -= points.mean(axis=0)
    squares = np.einsum("ij,ij->i", points, points)
    for start in range(0, len(points), rows):
        block = slice(start, start + rows)
        # Squared distances, less the query's own square, which changes no order.
        distances = -2 * points[block] @ points.T
        distances += squares
        np.fill_diagonal(distances[:, start:], np.inf)
        kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        # Equal distances can differ by rounding, in proportion to the terms that were summed.
        slack = 1e-12 * (np.abs(kth) + squares[block, None])
        inside = distances < kth - slack
        tied = (distances <= kth + slack) & ~inside
        places_left = k - np.count_nonzero(inside, axis=1, keepdims=True)
        np.multiply(
            tied, places_left / np.count_nonzero(tied, axis=1, keepdims=True), out=distances
        )
        distances += inside
        yield distances
