"""Compute dot products and distances between the rows of large matrices."""

from collections.abc import Iterator

import numpy as np

from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

# A block of a large matrix has about this many entries.
_BLOCK_ENTRIES = 1 << 22
#: So many entries stay in the processor's cache, for work that passes over them several times.
CACHED_ENTRIES = 1 << 17


def dot_products(queries: Array, points: Array, device: str) -> Array:
    """Return `queries @ points.T` for two float32 matrices, computed on the given torch device."""
    if device == "cpu":
        return np.asarray(queries @ points.T)
    return (as_tensor(queries, device) @ as_tensor(points, device).T).cpu().numpy()


def squared_distances(queries: Array, points: Array, device: str = "cpu") -> Array:
    """Return the squared Euclidean distance of each row of `queries` to each row of `points`."""
    distances = dot_products(queries, points, device)
    distances *= -2
    distances += np.einsum("ij,ij->i", points, points)
    distances += np.einsum("ij,ij->i", queries, queries)[:, None]
    return np.asarray(np.maximum(distances, 0, out=distances))


def row_blocks(n_rows: int, n_columns: int, entries: int = _BLOCK_ENTRIES) -> Iterator[slice]:
    """Yield slices that cut the rows of a matrix of this shape into blocks that fit in memory."""
    block_rows = max(1, entries // n_columns)
    for start in range(0, n_rows, block_rows):
        yield slice(start, min(start + block_rows, n_rows))
