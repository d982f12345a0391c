"""What an audit says of a user's vectors beside leakage and retention."""

import numpy as np
from scipy.stats import chi2
from sklearn.neighbors import NearestNeighbors

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept

_NEIGHBOURS, _MOST_ROWS = 10, 5000
# Directions this much narrower than the widest may hold only the rounding of a saved file.
_ROUNDING = 1e-3
_TOO_LUCKY = 1e-4


def recall_at_10(X: Array, Z: Array) -> float | None:
    """The share of each row's ten nearest by cosine that erasure keeps, as a search would see."""
    if len(X) <= 2 * _NEIGHBOURS:
        return None
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS, metric="cosine")
    before, after = (search.fit(e[:_MOST_ROWS]).kneighbors(return_distance=False) for e in (X, Z))
    return float((before[:, :, None] == after[:, None, :]).any(axis=2).mean())


def is_cancelled(Z: Array, concept: Concept) -> bool:
    """Whether Z correlates with the concept far less than chance would give on new rows.

    An eraser achieves that only on the very rows that it was fitted on.
    """
    values = concept.values
    labels = values[:, None] == np.unique(values) if concept.kind == "categorical" else values
    left, right = (_whitened(each.reshape(len(Z), -1)) for each in (Z, labels))
    freedom = left.shape[1] * right.shape[1]
    statistic = len(Z) * np.square(left.T @ right).sum()
    is_small = statistic < 0.2 * freedom and left.shape[1] < len(Z) / 2
    return bool(freedom and is_small and chi2.cdf(statistic, freedom) < _TOO_LUCKY)


def _whitened(values: Array) -> Array:
    """Orthonormal columns with the span of the centred ones."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    sizes, axes = np.linalg.eigh(centred.T @ centred)
    real = sizes > _ROUNDING**2 * sizes[-1]
    return np.asarray(centred @ (axes[:, real] / np.sqrt(sizes[real])))
