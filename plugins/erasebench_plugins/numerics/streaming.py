"""Work on rows in batches, so that they can be a memory-mapped file of any size."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from erasebench_plugins.types import Array

_BATCH_ROWS, _CACHED_ROWS = 2048, 128


def in_blocks(compute: Callable[[slice], Array], count: int, dtype: DTypeLike) -> Array:
    """The results for `count` rows. Only one block's intermediate values are held at a time."""
    first = compute(slice(0, _BATCH_ROWS))
    whole = np.empty((count, *first.shape[1:]), dtype)
    for start in range(0, count, _BATCH_ROWS):
        rows = slice(start, start + _BATCH_ROWS)
        whole[rows] = compute(rows) if start else first
    return whole


class Moments:
    """Of some columns of some rows, in float64. `columns` and `rows` are masks; None is all."""

    def __init__(self, X: Array, columns: Array | None = None, rows: Array | None = None):
        self._X, self._rows = X, rows
        self._columns = None if columns is None or columns.all() else columns
        self.count = len(X) if rows is None else int(rows.sum())

    def of_rows(self, rows: Array) -> "Moments":
        return Moments(self._X, self._columns, rows)

    @cached_property
    def mean(self) -> Array:
        sums = (batch.sum(axis=0, dtype=np.float64) for _, batch in self._batches())
        mean = np.asarray(sum(sums) / self.count)
        # Rounding must not make a column of equal values vary.
        first = next(batch[0] for _, batch in self._batches() if len(batch))
        return np.where(np.isclose(mean, first, rtol=1e-13, atol=0), first, mean)

    @cached_property
    def variances(self) -> Array:
        squares = (np.einsum("ij,ij->j", batch, batch) for _, batch in self._centred())
        return np.asarray(sum(squares) / self.count)

    @property
    def scale(self) -> float:
        """The root of the columns' mean variance, or 1 if none varies."""
        return float(np.sqrt(self.variances.mean())) or 1.0

    def covariance(self) -> Array:
        return self.covariances(np.empty((len(self._X), 0)))[0]

    def covariances(self, labels: Array) -> tuple[Array, Array]:
        """With itself and with `labels`, in one pass."""
        own = np.zeros((len(self.mean), len(self.mean)))
        cross = np.zeros((len(self.mean), labels.shape[1]))
        for rows, batch in self._centred():
            own += batch.T @ batch
            cross += batch.T @ labels[rows]
        return own / self.count, cross / self.count

    def rough_covariances(self, labels: Array) -> tuple[Array, Array]:
        """Of all of X, in float32 and so twice as fast. That with `labels` is still in float64."""
        labels = np.column_stack([labels, np.ones(len(labels))])
        width, sums, origin = self._X.shape[1], np.zeros(()), self._X[:: _BATCH_ROWS // 64].mean(0)
        own, exact = np.zeros((width, width)), np.empty((_CACHED_ROWS, width))
        room = np.empty((4 * _BATCH_ROWS, width), np.float32)
        for start in range(0, len(self._X), len(room)):
            batch = self._X[start : start + len(room)]
            near = np.subtract(batch, origin, out=room[: len(batch)])
            own += near.T @ near
        for start in range(0, len(self._X), _CACHED_ROWS):
            batch = self._X[start : start + _CACHED_ROWS]
            exact[: len(batch)] = batch
            sums = sums + labels[start : start + _CACHED_ROWS].T @ exact[: len(batch)]
        self.mean = sums[-1] / self.count
        cross = sums[:-1].T / self.count - np.outer(self.mean, labels[:, :-1].mean(axis=0))
        return own / self.count - np.outer(self.mean - origin, self.mean - origin), cross

    def covariance_with(self, labels: Array) -> Array:
        """`labels` are centred, and have a row for each row of X."""
        products = (batch.T @ labels[rows] for rows, batch in self._centred())
        return np.asarray(sum(products) / self.count)

    def _centred(self) -> Iterator[tuple[Array | slice, Array]]:
        return ((rows, batch - self.mean) for rows, batch in self._batches())

    def _batches(self) -> Iterator[tuple[Array | slice, Array]]:
        for start in range(0, len(self._X), _BATCH_ROWS):
            rows: Array | slice = slice(start, start + _BATCH_ROWS)
            if self._rows is not None:
                rows = start + np.flatnonzero(self._rows[rows])
            batch = self._X[rows]
            yield rows, batch if self._columns is None else batch[:, self._columns]
