"""Gather train rows into small clusters, whose means an eraser may store in place of the rows."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from erasebench_plugins.erasers.transport_steps.algebra import unit_length
from erasebench_plugins.types import Array

#: A stored mean is that of at least this many train rows, so that it is no copy of one.
FEWEST_ROWS = 8
# A row with this many copies belongs to nobody in particular, and may be stored.
_COPIES_OF_A_COMMON_ROW = 50
_BLOCK_ROWS = 1024


def weights_of_copies(X: Array) -> Array:
    """Return weights with which a rare row's copies count once, since their mean is that row."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X), index=False)
    copies = hashes.map(hashes.value_counts()).to_numpy()
    return np.where(copies < _COPIES_OF_A_COMMON_ROW, 1 / copies, 1)


def small_clusters(rows: Tensor, weights: Tensor, n_clusters: int) -> Tensor:
    """Return each row's cluster: that of the nearest of some random rows, with enough others.

    If no cluster has enough rows, all rows form one. It draws from torch's global generator.

    Args:
        rows: the points, which are compared by their products.
        weights: how much each row counts towards the `FEWEST_ROWS` of its cluster.
        n_clusters: the most clusters, which is at most the number of rows.
    """
    seeds = unit_length(rows[torch.randperm(len(rows))[:n_clusters]])
    clusters = _nearest(rows, seeds)
    is_large = torch.bincount(clusters, weights, len(seeds)) >= FEWEST_ROWS
    if not is_large.any():
        return torch.zeros_like(clusters)
    # A large cluster keeps its rows, and takes in those of the small ones.
    is_stray = ~is_large[clusters]
    clusters = (is_large.cumsum(dim=0) - 1)[clusters]
    clusters[is_stray] = _nearest(rows[is_stray], seeds[is_large])
    return clusters


def sums_by_cluster(values: Tensor, clusters: Tensor) -> Tensor:
    """Return the sum of a matrix's rows for each cluster."""
    sums = values.new_zeros(int(clusters.max()) + 1, values.shape[1])
    return sums.index_add_(0, clusters, values)


def _nearest(rows: Tensor, seeds: Tensor) -> Tensor:
    """Return the number of the seed that has the largest product with each row."""
    return torch.cat([(block @ seeds.T).argmax(dim=1) for block in torch.split(rows, _BLOCK_ROWS)])
