"""The inputs of the networks that predict classes: the columns, and for a table some more.

With thresholds and common values, a small network predicts from a table about as well as boosted
trees do. Embeddings have too many columns to get either.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.types import Array

# Standardised values are clipped to this size, so that no outlier decides a prediction.
_LARGEST_VALUE = 6.0
# The thresholds of all columns together, and the most and the fewest that one column may get.
_ALL_THRESHOLDS = 512
_MOST_THRESHOLDS = 64
_FEWEST_THRESHOLDS = 8
# A value is common if this many rows have it. Only the most common ones are taken.
_ROWS_OF_A_COMMON_VALUE = 3
_MOST_COMMON_VALUES = 512
# The standard deviation of a common value's feature. So even a rare one is learnt in few steps.
_COMMON_VALUE_SPREAD = 0.3


class _Interval(NamedTuple):
    """The values of one column that are above `low`, and at most `high`."""

    column: int
    low: float
    high: float = float(np.finfo(np.float32).max)


class Features(nn.Module):
    """A layer that standardises the columns, and adds whether they lie in some intervals.

    The first intervals are all that is above a threshold. Each of the others holds one common
    value, such as a round sum or a category's number, which may mean what its neighbours do not.

    Attributes:
        width: the number of features.
        smooth_width: the number of features before those of the common values.
    """

    mean: Tensor
    gain: Tensor
    #: The column and the ends of each interval.
    columns: Tensor
    lows: Tensor
    highs: Tensor
    #: For each interval, the share of the train rows that lie in it, and its feature's factor.
    shares: Tensor
    interval_gain: Tensor

    def __init__(self, X: Array):
        super().__init__()
        ranges = np.ptp(X, axis=0)
        varies = live_columns(X) & (ranges > 0)
        # A rare category must not become a huge value, so a column is not scaled up at will.
        scales = np.maximum(X.std(axis=0), ranges / _LARGEST_VALUE / 2)
        self.register_buffer("mean", torch.tensor(X.mean(axis=0)))
        self.register_buffer("gain", torch.tensor(varies / np.where(varies, scales, 1)))

        numeric = _numeric_columns(X, varies)
        thresholds = _thresholds(numeric)
        intervals = thresholds + _common_values(numeric)
        self.smooth_width = X.shape[1] + len(thresholds)
        self.width = X.shape[1] + len(intervals)
        columns, lows, highs = torch.tensor(intervals, dtype=torch.float64).reshape(-1, 3).T
        self.register_buffer("columns", columns.long())
        self.register_buffer("lows", lows.clone())
        self.register_buffer("highs", highs.clone())
        shares = self._is_within(torch.tensor(X)).sum(dim=0).double() / len(X)
        interval_gain = _COMMON_VALUE_SPREAD / shares.sqrt()
        interval_gain[: len(thresholds)] = 1
        self.register_buffer("shares", shares)
        self.register_buffer("interval_gain", interval_gain)

    def forward(self, x: Tensor) -> Tensor:
        """Return the features, of shape (n_rows, width)."""
        standardised = ((x - self.mean) * self.gain).clamp(-_LARGEST_VALUE, _LARGEST_VALUE)
        if not len(self.columns):
            return standardised
        is_within = self._is_within(x).to(x.dtype)
        return torch.cat([standardised, (is_within - self.shares) * self.interval_gain], dim=1)

    def _is_within(self, x: Tensor) -> Tensor:
        """Return whether each row lies in each interval."""
        values = x[:, self.columns]
        return (values > self.lows) & (values <= self.highs)


class _Column(NamedTuple):
    """What a column's distinct values are like, in rising order."""

    number: int
    #: The number of rows that have each value.
    counts: Array
    #: The middles between the values, and one more at each end. So rounding crosses none of them.
    edges: Array


def _numeric_columns(X: Array, varies: Array) -> list[_Column]:
    """Return the columns that have more than two values, or none if they are too many."""
    numeric = []
    for number in np.flatnonzero(varies):
        values, counts = np.unique(X[:, number], return_counts=True)
        if len(values) <= 2:
            continue
        padded = np.pad(values, 1, mode="reflect", reflect_type="odd")
        numeric.append(_Column(int(number), counts, (padded[:-1] + padded[1:]) / 2))
        if len(numeric) * _FEWEST_THRESHOLDS > _ALL_THRESHOLDS:
            return []
    return numeric


def _thresholds(numeric: list[_Column]) -> list[_Interval]:
    """Return intervals without an upper end, equally many for each column."""
    intervals = []
    for number, counts, edges in numeric:
        wanted = min(_MOST_THRESHOLDS, _ALL_THRESHOLDS // len(numeric))
        # They are spread over the distinct values, since a column may be 0 in most rows.
        below = np.unique(np.arange(1, wanted + 1) * (len(counts) - 1) // (wanted + 1))
        intervals += [_Interval(number, low) for low in edges[below + 1]]
    return intervals


def _common_values(numeric: list[_Column]) -> list[_Interval]:
    """Return an interval around each of the values that most rows share."""
    count_by_interval = {
        _Interval(number, edges[index], edges[index + 1]): counts[index]
        for number, counts, edges in numeric
        for index in np.flatnonzero(counts >= _ROWS_OF_A_COMMON_VALUE)
    }
    by_count = sorted(count_by_interval, key=lambda interval: -count_by_interval[interval])
    return by_count[:_MOST_COMMON_VALUES]
