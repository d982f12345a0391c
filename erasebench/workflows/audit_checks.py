"""Two checks that an audit makes on a user's vectors, beside leakage and retention."""

import numpy as np
from scipy.stats import chi2
from sklearn.neighbors import NearestNeighbors

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept

_NEIGHBOURS = 10
_MOST_SEARCHED_ROWS = 5000
# Directions this much narrower than the widest may hold only the rounding of a saved file.
_ROUNDING = 1e-3
# A correlation counts as cancelled if it is under this share of what chance gives on average, and
# if chance gives so small a one with less than this probability.
_CANCELLED_SHARE = 0.2
_CANCELLED_PROBABILITY = 1e-4


def recall_at_10(X: Array, Z: Array) -> float | None:
    """Return the share of each row's ten nearest rows in `X` that are among its ten nearest in `Z`.

    Nearness is by cosine, as in a search service. Only the first 5,000 rows are used. With 20 rows
    or fewer, the result is None.
    """
    if len(X) <= 2 * _NEIGHBOURS:
        return None
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS, metric="cosine")
    before = search.fit(X[:_MOST_SEARCHED_ROWS]).kneighbors(return_distance=False)
    after = search.fit(Z[:_MOST_SEARCHED_ROWS]).kneighbors(return_distance=False)
    is_kept = (before[:, :, None] == after[:, None, :]).any(axis=2)
    return float(is_kept.mean())


def look_like_train_rows(vectors: Array, concept: Concept) -> bool:
    """Return whether the labelled rows correlate with the concept far less than by chance."""
    labelled = concept.known
    return is_correlation_cancelled(vectors[labelled], concept[labelled])


def is_correlation_cancelled(Z: Array, concept: Concept) -> bool:
    """Return whether the vectors `Z` correlate with the concept far less than chance would give.

    An eraser achieves that only on the very rows that it was fitted on.
    """
    labels = concept.values
    if concept.kind == "categorical":
        labels = labels[:, None] == np.unique(labels)  # One column for each class.
    vector_basis = _orthonormal_basis(Z.reshape(len(Z), -1))
    label_basis = _orthonormal_basis(labels.reshape(len(Z), -1))

    # For independent data with enough rows, this statistic has a chi-squared distribution.
    statistic = len(Z) * np.square(vector_basis.T @ label_basis).sum()
    degrees_of_freedom = vector_basis.shape[1] * label_basis.shape[1]
    has_enough_rows = vector_basis.shape[1] < len(Z) / 2
    if not degrees_of_freedom or not has_enough_rows:
        return False
    return bool(
        statistic < _CANCELLED_SHARE * degrees_of_freedom
        and chi2.cdf(statistic, degrees_of_freedom) < _CANCELLED_PROBABILITY
    )


def _orthonormal_basis(values: Array) -> Array:
    """Return orthonormal columns that span the centred columns of a matrix, but for rounding."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    # Each column is scaled to at most 1. The tiny floor keeps a constant column from giving 0 / 0.
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    eigenvalues, axes = np.linalg.eigh(centred.T @ centred)
    is_above_rounding = eigenvalues > _ROUNDING**2 * eigenvalues[-1]
    return np.asarray(
        centred @ (axes[:, is_above_rounding] / np.sqrt(eigenvalues[is_above_rounding]))
    )
