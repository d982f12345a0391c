"""Work on a matrix in blocks of rows, so that it can be a memory-mapped file of any size."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from erasebench_plugins.types import Array

_BATCH_ROWS = 2048
# A float64 copy of this many rows stays in the processor's cache.
_CACHED_ROWS = 128
# A rough mean is taken from one row in this many.
_SAMPLE_STRIDE = 32


def compute_in_blocks(
    compute: Callable[[slice], Array], count: int, dtype: DTypeLike, block_rows: int = _BATCH_ROWS
) -> Array:
    """Call `compute` on one block of rows after another, and gather the results in one array.

    Only one block's intermediate values are in memory at a time.

    Args:
        compute: takes a slice of the rows, and returns one result for each row in it.
        count: the number of rows in all.
        dtype: the dtype of the returned array.
        block_rows: the number of rows in a block.
    """
    first_block = compute(slice(0, block_rows))
    results = np.empty((count, *first_block.shape[1:]), dtype)
    results[:block_rows] = first_block
    for start in range(block_rows, count, block_rows):
        rows = slice(start, start + block_rows)
        results[rows] = compute(rows)
    return results


class Moments:
    """The mean, variances and covariances of a matrix, computed in float64 without copying it.

    All variances and covariances are divided by the number of rows, and not by one fewer.

    Args:
        X: the matrix, of shape (n_rows, width).
        columns: a mask of the columns to use. The default is all.
        rows: a mask of the rows to use. The default is all.

    Attributes:
        count: the number of rows that are used.
    """

    def __init__(self, X: Array, columns: Array | None = None, rows: Array | None = None):
        self._X = X
        self._rows = rows
        # Selecting columns copies each block, so a mask that selects all of them is dropped.
        self._columns = None if columns is None or columns.all() else columns
        self.count = len(X) if rows is None else int(rows.sum())

    def select_rows(self, rows: Array) -> "Moments":
        """Return the moments of the same columns over other rows, given as a mask on all of X."""
        return Moments(self._X, self._columns, rows)

    @cached_property
    def mean(self) -> Array:
        """The mean of each column."""
        block_sums = (block.sum(axis=0, dtype=np.float64) for _, block in self._blocks())
        mean = np.asarray(sum(block_sums) / self.count)
        # The mean of a constant column must be exact, or the centred column would seem to vary.
        first_row = next(block[0] for _, block in self._blocks() if len(block))
        return np.where(np.isclose(mean, first_row, rtol=1e-13, atol=0), first_row, mean)

    @cached_property
    def variances(self) -> Array:
        """The variance of each column."""
        squares = (np.einsum("ij,ij->j", block, block) for _, block in self._centred_blocks())
        return np.asarray(sum(squares) / self.count)

    @property
    def scale(self) -> float:
        """The square root of the columns' mean variance, or 1 if no column varies."""
        scale = float(np.sqrt(self.variances.mean()))
        return 1.0 if scale == 0 else scale

    def covariance(self) -> Array:
        """Return the covariance matrix of the columns, of shape (width, width)."""
        no_labels = np.empty((len(self._X), 0))
        sigma, _ = self.covariances(no_labels)
        return sigma

    def covariance_with(self, labels: Array) -> Array:
        """Return Cov(X, labels), of shape (width, n_label_columns).

        `labels` has a row for every row of X, also for those that the mask of rows leaves out.
        """
        products = (block.T @ labels[rows] for rows, block in self._centred_blocks())
        return np.asarray(sum(products) / self.count)

    def covariances(self, labels: Array) -> tuple[Array, Array]:
        """Return Cov(X, X) and Cov(X, labels), both from the same pass over the rows."""
        width = len(self.mean)
        sum_xx = np.zeros((width, width))
        sum_xz = np.zeros((width, labels.shape[1]))
        for rows, block in self._centred_blocks():
            sum_xx += block.T @ block
            sum_xz += block.T @ labels[rows]
        return sum_xx / self.count, sum_xz / self.count

    def fast_covariances(self, labels: Array) -> tuple[Array, Array]:
        """Return Cov(X, X) from float32 products, which is twice as fast, and Cov(X, labels).

        Cov(X, labels) is still computed in float64, and so is `mean`, which this method sets as a
        side effect. It ignores the masks of rows and columns, so call it only if there are none.
        """
        # Rows are multiplied around a point near their mean, or float32 would lose the variance.
        sample = self._X[::_SAMPLE_STRIDE]
        origin = sample.mean(axis=0)
        sum_xx = _float32_scatter(self._X, origin)

        # The column of ones gives the sum of the rows.
        labels_and_ones = np.column_stack([labels, np.ones(len(labels))])
        sums = _float64_product(labels_and_ones, self._X)
        self.mean = sums[-1] / self.count
        label_means = labels_and_ones[:, :-1].mean(axis=0)

        offset = self.mean - origin
        sigma_xx = sum_xx / self.count - np.outer(offset, offset)
        sigma_xz = sums[:-1].T / self.count - np.outer(self.mean, label_means)

        # A constant column must be exact, or its rounding errors would seem to follow the labels.
        for column in np.flatnonzero((sample == sample[0]).all(axis=0)):
            if (self._X[:, column] == sample[0, column]).all():
                self.mean[column] = sample[0, column]
                sigma_xz[column] = 0
        return sigma_xx, sigma_xz

    def _centred_blocks(self) -> Iterator[tuple[Array | slice, Array]]:
        """Yield each block's index into the rows of X, and its values minus the mean."""
        for rows, block in self._blocks():
            yield rows, block - self.mean

    def _blocks(self) -> Iterator[tuple[Array | slice, Array]]:
        """Yield each block's index into the rows of X, and its values. A block may be empty."""
        for start in range(0, len(self._X), _BATCH_ROWS):
            rows: Array | slice = slice(start, start + _BATCH_ROWS)
            if self._rows is not None:
                rows = start + np.flatnonzero(self._rows[rows])
            block = self._X[rows]
            if self._columns is not None:
                block = block[:, self._columns]
            yield rows, block


def _float32_scatter(X: Array, origin: Array) -> Array:
    """Return (X − origin)ᵀ(X − origin). Blocks are multiplied in float32, and summed in float64."""
    width = X.shape[1]
    scatter = np.zeros((width, width))
    buffer = np.empty((4 * _BATCH_ROWS, width), np.float32)
    for start in range(0, len(X), len(buffer)):
        block = X[start : start + len(buffer)]
        shifted = np.subtract(block, origin, out=buffer[: len(block)])
        scatter += shifted.T @ shifted
    return scatter


def _float64_product(labels: Array, X: Array) -> Array:
    """Return labelsᵀX in float64, converting only a few rows of X at a time."""
    product = np.zeros(())
    buffer = np.empty((_CACHED_ROWS, X.shape[1]))
    for start in range(0, len(X), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        block = X[rows]
        buffer[: len(block)] = block
        product = product + labels[rows].T @ buffer[: len(block)]
    return product
