"""Resample test rows in the same way for every eraser and metric, so that draws pair up."""

from collections.abc import Iterator

import numpy as np

from erasebench.arrays import Array

_DRAWS = 200


def resamples(rows: int, groups: Array | None, seed: int) -> Iterator[Array]:
    """Row numbers drawn with replacement. The rows of a group are drawn together."""
    group_of = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = int(group_of.max()) + 1
    # NumPy promises that this generator's stream never changes, so stored draws stay paired.
    rng = np.random.RandomState(seed)
    for _ in range(_DRAWS):
        times = np.bincount(rng.randint(count, size=count), minlength=count)
        yield np.repeat(np.arange(rows), times[group_of])
