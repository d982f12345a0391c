"""Split the rows into subpopulations, which `drop-in:full_independence=false` corrects apart.

A group is a class of the concept, or a cluster of its values. A gap that runs through one group,
such as that between two types of single cells in one batch, cannot be caused by the concept. If the
groups lie on its two sides in different shares, making them all alike would destroy that gap. So
the rows are split there, and are compared only with rows on their own side.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import torch
from scipy.stats import chi2_contingency
from sklearn.cluster import KMeans
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.permutation_test import sample_rows

#: A group counts as present on one side of a gap if it has at least this many rows there.
FEWEST_ROWS_ON_A_SIDE = 10

_MOST_ROWS = 10_000
# Candidate gaps come from k-means within each group, with these numbers of clusters.
_CLUSTER_COUNTS = (2, 4, 8)
# A gap is the middle fifth of the way between the means of its two sides. It may hold at most this
# share of the number of rows on the smaller side.
_MOST_IN_THE_GAP = 0.03
# The p-value below which the groups' shares count as different on the two sides.
_SIGNIFICANCE = 1e-4


class Hyperplane(NamedTuple):
    """The points x for which x·normal equals the threshold."""

    #: A vector of length 1, of shape (width,).
    normal: Tensor
    threshold: float

    def is_above(self, rows: Tensor) -> Tensor:
        """Return a mask of the rows on the side to which the normal points."""
        return rows @ self.normal > self.threshold


class Cut(nn.Module):
    """A map that applies `below` to rows on one side of a hyperplane, and `above` to the rest."""

    normal: Tensor

    def __init__(self, plane: Hyperplane, below: nn.Module, above: nn.Module):
        super().__init__()
        self.register_buffer("normal", plane.normal[:, None])
        self.threshold = plane.threshold
        self.below = below
        self.above = above

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        """Map each row by the map of its side. `drop-in-oracle` passes the class codes too."""
        is_above = x @ self.normal > self.threshold
        return torch.where(is_above, self.above(x, codes), self.below(x, codes))


def find_gap(rows: Tensor, one_hot: Tensor) -> Hyperplane | None:
    """Return the hyperplane through the widest gap that separates subpopulations, if there is one.

    Candidates come from one half of the rows, and their gaps are measured on the other half. That
    is because with many columns, any few rows stand apart in some direction.

    Args:
        rows: a matrix of shape (n_rows, width).
        one_hot: each row's group, of shape (n_rows, n_groups).
    """
    rows, one_hot = sample_rows(rows, one_hot, limit=_MOST_ROWS)
    half = len(rows) // 2
    best_plane = None
    widest_gap = 0.0
    for candidate in _candidate_planes(rows[:half], one_hot[:half]):
        gap, threshold = _measure_gap(rows[half:] @ candidate.normal, candidate.threshold)
        plane = Hyperplane(candidate.normal, threshold)
        if gap > widest_gap and _separates_subpopulations(plane.is_above(rows), one_hot):
            best_plane = plane
            widest_gap = gap
    return best_plane


def _candidate_planes(rows: Tensor, one_hot: Tensor) -> Iterator[Hyperplane]:
    """Cluster each group in a few ways, and yield a plane that cuts off each of those clusters."""
    for in_group in one_hot.T > 0:
        group_rows = rows[in_group]
        for n_clusters in _CLUSTER_COUNTS:
            if n_clusters * FEWEST_ROWS_ON_A_SIDE <= len(group_rows):
                yield from _planes_around_clusters(group_rows, n_clusters)


def _planes_around_clusters(rows: Tensor, n_clusters: int) -> Iterator[Hyperplane]:
    """Run k-means, and yield the plane halfway between each cluster's mean and the other rows'."""
    k_means = KMeans(n_clusters, n_init=1, random_state=0)
    # KMeans warns if there are fewer distinct rows than clusters, which does no harm here.
    with warnings.catch_warnings(action="ignore"):
        clusters = torch.tensor(k_means.fit_predict(rows.numpy()))
    for cluster in sorted(set(clusters.tolist())):
        in_cluster = clusters == cluster
        if in_cluster.all():
            continue
        cluster_mean = rows[in_cluster].mean(dim=0)
        other_mean = rows[~in_cluster].mean(dim=0)
        normal = nn.functional.normalize(cluster_mean - other_mean, dim=0, eps=1e-300)
        yield Hyperplane(normal, threshold=float(normal @ (cluster_mean + other_mean) / 2))


def _measure_gap(positions: Tensor, threshold: float) -> tuple[float, float]:
    """Move a threshold to the middle between the positions on its two sides, and measure the gap.

    `positions` holds each row's coordinate along a plane's normal.

    Returns:
        The gap, and the new threshold. The gap is the distance between the two sides' means, over
        the sum of their standard deviations. It is 0 if a side has too few positions, or if too
        many lie near the middle.
    """
    for _ in range(3):  # These are the steps of k-means with two clusters.
        low = positions[positions <= threshold]
        high = positions[positions > threshold]
        smaller_side = min(len(low), len(high))
        if smaller_side < FEWEST_ROWS_ON_A_SIDE:
            return 0.0, threshold
        threshold = float(low.mean() + high.mean()) / 2

    distance = high.mean() - low.mean()
    n_in_the_gap = ((positions - threshold).abs() < distance / 10).sum()
    if n_in_the_gap > _MOST_IN_THE_GAP * smaller_side:
        return 0.0, threshold
    return float(distance / (low.std() + high.std() + 1e-300)), threshold


def _separates_subpopulations(is_above: Tensor, one_hot: Tensor) -> bool:
    """Return whether a split runs through some group, and divides the groups in unequal shares."""
    counts = torch.stack([one_hot[is_above].sum(dim=0), one_hot[~is_above].sum(dim=0)])
    is_on_both_sides = (counts >= FEWEST_ROWS_ON_A_SIDE).all(dim=0)
    if not is_on_both_sides.any():
        return False
    counts_of_present_groups = counts[:, counts.any(dim=0)]
    return bool(chi2_contingency(counts_of_present_groups.numpy()).pvalue < _SIGNIFICANCE)
