"""What single columns tell of the concept. The attackers that grow trees build on it."""

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.targets import fitting_rows, targets
from erasebench_plugins.types import Array

_BINS = 32


@shared
def ranks(attack: erasebench.Attack) -> tuple[Array, Array]:
    """Return the raw columns as ranks, which float32 holds whatever their units were.

    Equal values share a rank. No label is used, so the unlabelled rows are ranked with the others.
    """
    columns = np.ascontiguousarray(np.vstack(attack.raw).T)
    ranked = np.empty(columns.shape, np.float32)
    for column, out in zip(columns, ranked, strict=True):
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        out[:] = (np.cumsum(counts) - counts / 2)[inverse]
    ranked /= columns.shape[1]
    return ranked.T[: len(attack.concept)], ranked.T[len(attack.concept) :]


@shared
def dependence(attack: erasebench.Attack) -> Array:
    """Return, for each raw column and target, how much its quantile bins explain of the target."""
    count = fitting_rows(len(attack.concept))
    Y, found = targets(attack)[:count], []
    for column in ranks(attack)[0][:count].T:
        bins = (column * _BINS).astype(int)
        sizes, sums = np.bincount(bins), np.array([np.bincount(bins, y) for y in Y.T])
        explained = (np.square(sums) / np.maximum(sizes, 1)).sum(axis=1)
        found.append(explained - np.count_nonzero(sizes))  # Luck explains one unit in each bin.
    return np.array(found)
