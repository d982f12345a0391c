"""Step 4 of `drop-in`: move rows out of the clusters that are full of their own group.

A group is a class of the concept, or a cluster of its values. Each move takes a row away from where
its own group is dense, and towards where all groups are. The direction in which a group's density
rises is given by its *mean shift*: the kernel-weighted mean of its rows around a point.

A group's rows are summarised by k-means centres for this, so that no train row is stored. The moves
are made on *points*: half-whitened rows that are scaled to length 1. *Half-whitening* divides each
principal axis by the square root of its standard deviation.
"""

import warnings

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.permutation_test import groups_differ, sample_rows
from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length

#: No stored statistic comes from fewer rows than this, since it would give those rows away.
FEWEST_ROWS = 5

_MOST_ROWS = 20_000
# Rows are moved only within this many leading principal axes.
_MOST_AXES = 256
# Each axis is divided by this power of its variance. Full whitening would be 0.5.
_WHITENING = 0.25
# A centre stands for this many rows on average, or for more if there would be too many centres.
_ROWS_PER_CENTRE = 16
_MOST_CENTRES = 192
_STEP_SIZE = 0.9
# The kernel's sharpness is this factor times the square root of the rows' effective dimension.
_SHARPNESS_FACTOR = 0.8


class ClusterStep(nn.Module):
    """One move along the mean shift of all groups, minus that of the point's own group.

    The kernel is exp(sharpness × the inner product of a point and a centre).
    """

    #: The k-means centres of all groups, of shape (n_centres, n_axes).
    centres: Tensor
    #: Each centre's number of rows, in the column of its group. The shape is (n_centres, n_groups).
    sizes: Tensor

    def __init__(self, centres: Tensor, sizes: Tensor, sharpness: float):
        super().__init__()
        self.register_buffer("centres", centres)
        self.register_buffer("sizes", sizes)
        self.sharpness = sharpness

    def forward(self, points: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the moved points, of length 1. The probabilities have a column for each group."""
        group_sizes = self.sizes.sum(dim=0)
        # A group that was too small for a centre has the size 0. It neither moves nor attracts.
        probabilities = group_probabilities * group_sizes.sign()
        # Each group attracts a point by its share of all rows, and repels it by the probability
        # that the point belongs to it.
        shares = probabilities.sum(dim=1, keepdim=True) * group_sizes / group_sizes.sum()
        attractions = shares - probabilities

        # The sum of the groups' mean shifts, weighted by attraction, is a sum over the centres.
        kernel = (self.sharpness * points @ self.centres.T).exp()
        group_densities = kernel @ self.sizes + 1e-30
        centre_weights = kernel * ((attractions / group_densities) @ self.sizes.T)
        return unit_length(points + _STEP_SIZE * centre_weights @ self.centres)


class ClusterFlow(nn.Module):
    """A step that turns rows into points, moves those a few times, and turns them back."""

    #: The map from rows to half-whitened coordinates, of shape (width, n_axes).
    into: Tensor
    #: Its inverse, of shape (n_axes, width).
    back: Tensor

    def __init__(self, into: Tensor, back: Tensor, steps: list[ClusterStep]):
        super().__init__()
        self.register_buffer("into", into)
        self.register_buffer("back", back)
        self.steps = nn.ModuleList(steps)

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the moved rows. Their half-whitened coordinates keep their length."""
        coordinates = rows @ self.into
        points = unit_length(coordinates)
        for step in self.steps:
            points = step(points, group_probabilities)
        new_coordinates = points * coordinates.norm(dim=1, keepdim=True)
        edits: Tensor = (new_coordinates - coordinates) @ self.back
        return rows + edits


def fit_cluster_step(
    rows: Tensor, one_hot: Tensor, group_probabilities: Tensor, rounds: int
) -> ClusterFlow | None:
    """Fit up to `rounds` moves, or return None if none is needed.

    The fit stops once a permutation test can no longer tell the groups apart, since further moves
    would overshoot.

    Args:
        rows: the centred rows, of shape (n_rows, width).
        one_hot: each row's true group, of shape (n_rows, n_groups). The centres use this.
        group_probabilities: each row's predicted group, of the same shape. The rows are moved
            according to this, as new rows will be.
        rounds: the most moves.
    """
    chosen = torch.randperm(len(rows))[:_MOST_ROWS]
    rows = rows[chosen]
    one_hot = one_hot[chosen]
    group_probabilities = group_probabilities[chosen]
    n_large_groups = (one_hot.sum(dim=0) >= FEWEST_ROWS).sum()
    if rounds == 0 or n_large_groups < 2:
        return None
    variances, axes = leading_axes(rows, limit=_MOST_AXES)
    if len(variances) < 2:
        return None

    gains = variances**-_WHITENING
    sharpness = _SHARPNESS_FACTOR * float(variances.sqrt().sum() / variances.sum().sqrt())
    points = unit_length(rows @ axes * gains)
    moves: list[ClusterStep] = []
    while len(moves) < rounds and _clusters_differ(points, one_hot, sharpness):
        move = _fit_move(points, one_hot, sharpness)
        moves.append(move)
        points = move(points, group_probabilities)
    if not moves:
        return None
    return ClusterFlow(into=axes * gains, back=(axes / gains).T, steps=moves)


def _clusters_differ(points: Tensor, one_hot: Tensor, sharpness: float) -> bool:
    """Test on a sample of the points whether a point's neighbours tend to be of its own group."""
    points, one_hot = sample_rows(points, one_hot)
    cosines = points.float() @ points.float().T
    kernel = (sharpness * (cosines - 1)).exp().fill_diagonal_(0)
    # Each point's weights sum to 1, or a few near-copies would decide the test.
    return groups_differ(kernel / (kernel.sum(dim=1, keepdim=True) + 1e-30), one_hot)


def _fit_move(points: Tensor, one_hot: Tensor, sharpness: float) -> ClusterStep:
    """Summarise each group that is large enough by k-means centres, and build a move from them."""
    rows_per_centre = max(_ROWS_PER_CENTRE, len(points) // _MOST_CENTRES)
    n_groups = one_hot.shape[1]
    centres = []
    sizes = []
    for in_group, group_indicator in zip(one_hot.T > 0, torch.eye(n_groups), strict=True):
        group_points = points[in_group]
        if len(group_points) < FEWEST_ROWS:
            continue
        n_clusters = max(len(group_points) // rows_per_centre, 1)
        assignments = _assign_clusters(group_points, n_clusters)
        cluster_sizes = assignments.sum(dim=0)[:, None]
        centres.append(assignments.T @ group_points / cluster_sizes)
        sizes.append(cluster_sizes * group_indicator)
    return ClusterStep(torch.cat(centres), torch.cat(sizes), sharpness)


def _assign_clusters(points: Tensor, n_clusters: int) -> Tensor:
    """Run k-means, and return each point's cluster as a one-hot matrix.

    A cluster of under `FEWEST_ROWS` points is dropped, and its points join the nearest other one.
    The caller asks for so few clusters that at least one is large enough.
    """
    k_means = KMeans(n_clusters, init="random", n_init=1, max_iter=10, random_state=0)
    # KMeans warns if there are fewer distinct points than clusters, which does no harm here.
    with warnings.catch_warnings(action="ignore"):
        distances = torch.tensor(k_means.fit_transform(points.numpy()))
    is_large = distances.argmin(dim=1).bincount(minlength=n_clusters) >= FEWEST_ROWS
    return nn.functional.one_hot(distances[:, is_large].argmin(dim=1)).double()
