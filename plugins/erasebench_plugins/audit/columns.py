"""Rank the values of each raw column, and measure how much each column says about the concept.

The attackers that read single columns share this work. An attack's *raw* columns are the eraser's
output as it is. Its *targets* are the concept as standardised columns.
"""

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.audit.targets import count_fitting_rows, regression_targets
from erasebench_plugins.types import Array

_BINS = 32


@cached_per_object
def column_quantiles(attack: erasebench.Attack) -> tuple[Array, Array]:
    """Return the labelled and the unlabelled rows, with each raw value replaced by its quantile.

    Quantiles lie between 0 and 1, so float32 holds them whatever the column's units were. Equal
    values get the same quantile. No label is used, so the unlabelled rows are ranked with the
    others.
    """
    columns = np.ascontiguousarray(np.vstack(attack.raw).T)
    quantiles = np.empty(columns.shape, np.float32)
    for index, column in enumerate(columns):
        _, value_of_row, counts = np.unique(column, return_inverse=True, return_counts=True)
        middle_ranks = np.cumsum(counts) - counts / 2
        quantiles[index] = middle_ranks[value_of_row]
    quantiles /= columns.shape[1]
    n_labelled = len(attack.concept)
    return quantiles.T[:n_labelled], quantiles.T[n_labelled:]


@cached_per_object
def column_relevance(attack: erasebench.Attack) -> Array:
    """Return a matrix whose entry (i, j) says how much raw column i explains of target j.

    An entry is the target's sum of squares between 32 quantile bins of the raw column, less what
    luck would give. The last labelled rows, on which models are judged, take no part.
    """
    n_fitting = count_fitting_rows(len(attack.concept))
    Y = regression_targets(attack)[:n_fitting]
    labelled_quantiles, _ = column_quantiles(attack)
    relevance = []
    for column in labelled_quantiles[:n_fitting].T:
        bins = (column * _BINS).astype(int)
        bin_sizes = np.bincount(bins)
        bin_sums = np.array([np.bincount(bins, weights=y) for y in Y.T])
        explained = (np.square(bin_sums) / np.maximum(bin_sizes, 1)).sum(axis=1)
        # A target has variance 1, so luck explains about 1 for each bin that has rows.
        relevance.append(explained - np.count_nonzero(bin_sizes))
    return np.array(relevance)


def most_relevant_columns(relevance: Array, n_columns: int) -> Array:
    """Return the indices of the `n_columns` highest relevances, in ascending order of index."""
    return np.sort(np.argsort(-relevance)[:n_columns])
