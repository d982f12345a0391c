"""Euclidean distances and cosines, in blocks."""

from collections.abc import Iterator

import numpy as np

from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

_BLOCK_ENTRIES = 1 << 22


def products(queries: Array, points: Array, device: str) -> Array:
    """queries·pointsᵀ, for float32 rows."""
    if device == "cpu":
        return np.asarray(queries @ points.T)
    return (as_tensor(queries, device) @ as_tensor(points, device).T).cpu().numpy()


def squared_distances(queries: Array, points: Array, device: str = "cpu") -> Array:
    distances = products(queries, points, device)
    distances *= -2
    distances += np.einsum("ij,ij->i", points, points)
    distances += np.einsum("ij,ij->i", queries, queries)[:, None]
    return np.asarray(np.maximum(distances, 0, out=distances))


def directions(rows: Array) -> Array:
    """Unit rows for cosines, since in many dimensions the shortest rows are near everybody.

    One more, constant coordinate lets the cosine see lengths too, which matters in few dimensions.
    """
    padded = np.pad(rows, ((0, 0), (0, 1)), constant_values=2)
    return np.asarray(padded / np.linalg.norm(padded, axis=1, keepdims=True))


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of the rows of a matrix that is too large to hold."""
    size = max(1, _BLOCK_ENTRIES // columns)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
