"""Summarise a set of rows, so that its overlap with another set can be estimated later.

A saved eraser must notice if its own rows come back as new ones, but should not hold a list of
them, not even as hashes. So it holds a *count sketch* (Charikar, Chen and Farach-Colton 2002). Each
row has a *key*, which gives it a bucket and a sign, and each bucket holds the sum of its rows'
signs. A row's sign times its bucket's sum is 1 on average if the row is in the set, and 0 if it is
not. That says little of one row, and much of many.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.model_file import RowSketch

# Stored sketches depend on the next three numbers, and on how `_keys_of` uses them.
_DIRECTIONS = 6
_STEPS_PER_SCALE = 100
_MOST_STEPS = 2**62

_ROWS_PER_BUCKET = 4
_MOST_BUCKETS = 2**16
_ROWS_FOR_SCALES = 2000
_VALUES_PER_BLOCK = 2**22
# Luck gives an overlap of so many standard deviations in about 1 of 4,000 sets of new rows.
_CLEAR_DEVIATIONS = 3.5


class Overlap(NamedTuple):
    """How many of some distinct rows are in a sketched set, as shares of those rows."""

    share: float
    #: The most by which luck can raise `share`.
    margin: float


def sketch_rows(X: Array) -> RowSketch:
    """Return the sketch of a matrix's distinct rows."""
    sample = X[:: math.ceil(len(X) / _ROWS_FOR_SCALES)]
    # Quantiles keep a wild value from making a column's other values look equal.
    low, high = np.quantile(sample.astype(float), [0.05, 0.95], axis=0)
    _, exponents = np.frexp(high - low)
    keys, counts = np.unique(_keys_of(X, exponents), return_counts=True)
    n_buckets = min(math.ceil(len(keys) / _ROWS_PER_BUCKET), _MOST_BUCKETS)
    buckets, signs = _buckets_and_signs(keys, n_buckets)
    return RowSketch(
        exponents=exponents.tolist(),
        sums=np.bincount(buckets, signs, n_buckets).astype(int).tolist(),
        repeated_share=counts[counts > 1].sum() / len(X),
    )


def overlap_with(sketch: RowSketch, X: Array) -> Overlap:
    """Estimate the share of a matrix's distinct rows that are among the sketched rows."""
    keys = np.unique(_keys_of(X, np.array(sketch.exponents)))
    buckets, signs = _buckets_and_signs(keys, len(sketch.sums))
    votes = signs * np.array(sketch.sums)[buckets]
    # The signs of rows that are not in the set are random, so the variance is the sum of squares.
    deviation = math.sqrt(np.square(votes).sum()) / len(keys)
    return Overlap(float(votes.mean()), _CLEAR_DEVIATIONS * deviation)


def _keys_of(X: Array, exponents: Array) -> Array:
    """Return a 64-bit hash of each row, which mostly survives a change in the row's last digits.

    Saving a row as text, or encoding it in another batch, changes those digits. So the hash is of a
    few rounded projections. Each column is first divided by 2 to the power of its exponent.
    """
    width = X.shape[1]
    # Unlike a `Generator`, a `RandomState` gives the same numbers in every release of NumPy.
    directions = np.random.RandomState(0).normal(size=(width, _DIRECTIONS)) / math.sqrt(width)
    blocks = np.array_split(X, math.ceil(X.size / _VALUES_PER_BLOCK))
    with np.errstate(over="ignore", invalid="ignore"):  # A wild value may overflow.
        projections = [np.ldexp(block.astype(float), -exponents) @ directions for block in blocks]
        steps = np.nan_to_num(np.rint(np.concatenate(projections) * _STEPS_PER_SCALE))
    whole_steps = pd.DataFrame(steps.clip(-_MOST_STEPS, _MOST_STEPS).astype(np.int64))
    return np.asarray(pd.util.hash_pandas_object(whole_steps, index=False))


def _buckets_and_signs(keys: Array, n_buckets: int) -> tuple[Array, Array]:
    """Return each key's bucket, and its sign as 1 or -1."""
    signs = np.where(keys >> np.uint64(63), 1, -1)
    return (keys % np.uint64(n_buckets)).astype(int), signs
