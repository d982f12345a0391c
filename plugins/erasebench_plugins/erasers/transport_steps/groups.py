"""Divide a concept of any kind into a few groups of rows, for `transport` and `drop-in`.

Both erasers move each group towards the distribution of all rows. For a categorical concept, the
groups are its classes. A number or a vector is divided into k-means clusters of its values.
"""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

import erasebench
from erasebench_plugins.numerics.concept_columns import concept_matrix, standardise_columns
from erasebench_plugins.types import Array

# With more classes than this, the rarest ones share the last group.
_MOST_GROUPS = 32
_GROUPS_OF_A_NUMBER = 4
_GROUPS_OF_A_VECTOR = 8


class GroupedConcept(NamedTuple):
    """The concept of some rows in two forms: as columns of numbers, and as each row's group."""

    #: One-hot classes or numbers, with mean 0 and variance 1, of shape (n_rows, n_columns).
    columns: Tensor
    #: Each row's group, counted from 0. No group is empty.
    groups: Tensor

    @property
    def one_hot(self) -> Tensor:
        """The groups as a float64 one-hot matrix, of shape (n_rows, n_groups)."""
        return nn.functional.one_hot(self.groups).double()


def group_concept(concept: erasebench.Concept) -> GroupedConcept:
    """Standardise the concept, and assign each row to a group."""
    columns = standardise_columns(concept_matrix(concept))
    if concept.kind == "categorical":
        classes_by_size = np.argsort(-np.bincount(concept.values), kind="stable")
        size_ranks = np.argsort(classes_by_size)  # The largest class gets 0.
        groups = np.minimum(size_ranks[concept.values], _MOST_GROUPS - 1)
    else:
        groups = _cluster_values(columns)
    _, groups_without_gaps = np.unique(groups, return_inverse=True)
    return GroupedConcept(torch.tensor(columns), torch.tensor(groups_without_gaps))


def _cluster_values(columns: Array) -> Array:
    """Return each row's k-means cluster among the values of a continuous or vector concept."""
    wanted = _GROUPS_OF_A_NUMBER if columns.shape[1] == 1 else _GROUPS_OF_A_VECTOR
    n_distinct = len(np.unique(columns, axis=0))
    k_means = KMeans(min(wanted, n_distinct), n_init=2, random_state=0)
    return np.asarray(k_means.fit_predict(columns))
