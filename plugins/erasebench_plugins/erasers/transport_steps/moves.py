"""Three kinds of move, each of which makes the classes' points more alike in one respect.

`mingle` chains all three, and `transport` repeats the first. A row's *lean* is its predicted
probability of each class, less that class's share. Each move is proportional to the lean, so a row
that says nothing of the concept stays where it is. Each is a module that takes the points and their
`Prediction`.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import unit_length
from erasebench_plugins.erasers.transport_steps.small_clusters import (
    small_clusters,
    sums_by_cluster,
)

_MOST_CLUSTERS = 1024
_ROWS_PER_CLUSTER = 12
_CLUSTER_STEP = 0.35
# With a longer step, rows with a strong lean overshoot along wide axes, and further in each round.
_LONGEST_STEP = 1.0
# The most that a round moves a typical point. With a plain concept, tight families of rows keep the
# shifts long however far they move, and longer moves would only scramble the rows.
_LONGEST_MOVE = 0.03
_SPREAD_STEP = 0.5
# Covariances are matched along at most so many axes of the leans.
_MOST_SPREAD_AXES = 12
# This share of the mean variance is added to each, so that a faint axis is not blown up.
_VARIANCE_FLOOR = 0.1
# A covariance's eigenvalues are shrunk by this share of the largest that luck gives.
_SHARE_OF_LUCK = 0.5
# This is added to the leans' variances. Without it, leans near 0 would be asked to undo luck.
_LEAN_RIDGE = 0.002
_BLOCK_ROWS = 1024
# A cluster move is made in part from the first of these many standard deviations of evidence, and
# in full from the second.
_EVIDENCE = (-1.0, 2.0)
_TINY = 1e-30


class Prediction(NamedTuple):
    """What the moves know of each row's concept."""

    #: Of shape (n_rows, n_classes). With several labellings, it is divided by their number.
    class_leans: Tensor
    #: The leans on their principal axes, with the widest last, of shape (n_rows, n_axes).
    leans: Tensor


class Labels(NamedTuple):
    """The train rows' classes. A row's label may be blended with its prediction."""

    #: Each row's share in each class, of shape (n_rows, n_classes).
    memberships: Tensor
    #: The same, centred and on the axes of the leans.
    on_axes: Tensor
    #: How much each row counts towards the size of its cluster.
    weights: Tensor


class _OwnClusters(NamedTuple):
    """Each train row's cluster, with the anchor and the masses that it has without that row."""

    numbers: Tensor
    anchors: Tensor
    masses: Tensor


class ClusterMove(nn.Module):
    """Moves a point away from where its class is dense, and towards where the others are.

    This is a step of kernel mean shift. Its *anchors* are the directions of small clusters of train
    rows, and none is a single row.

    Args:
        sums: the sum of each cluster's points.
        masses: the rows of each class in each cluster, of shape (n_clusters, n_classes).
        sharpness: the κ of the kernel exp(κ · cosine).
    """

    anchors: Tensor
    masses: Tensor

    def __init__(self, sums: Tensor, masses: Tensor, sharpness: float):
        super().__init__()
        self.sharpness = sharpness
        # A sharper kernel gives shorter shifts. The step makes up for that.
        self.step = min(_CLUSTER_STEP * (1 + sums.shape[1] / sharpness), _LONGEST_STEP)
        self.register_buffer("anchors", unit_length(sums))
        self.register_buffer("masses", masses)

    def forward(self, points: Tensor, prediction: Prediction) -> Tensor:
        """Return the moved points, of length 1."""
        kernel = self._kernel(points @ self.anchors.T)
        # Each class repels the point from its local mean, as far as the point leans towards it.
        strengths = prediction.class_leans / (kernel @ self.masses + _TINY)
        shifts = (kernel * (strengths @ self.masses.T)) @ self.anchors
        return unit_length(points - self.step * shifts)

    def left_out(
        self, points: Tensor, prediction: Prediction, own: _OwnClusters
    ) -> tuple[Tensor, Tensor]:
        """Return train rows' shifts and each class's density, were they no part of their clusters.

        Otherwise they would move further than new rows, and seem mingled before those are.
        """
        kernel = self._kernel(points @ self.anchors.T).scatter_(1, own.numbers[:, None], 0)
        own_kernel = self._kernel((points * own.anchors).sum(dim=1, keepdim=True))
        densities = kernel @ self.masses + own_kernel * own.masses
        strengths = prediction.class_leans / (densities + _TINY)
        shifts = (kernel * (strengths @ self.masses.T)) @ self.anchors
        shifts += own_kernel * (strengths * own.masses).sum(dim=1, keepdim=True) * own.anchors
        return shifts, densities

    def _kernel(self, cosines: Tensor) -> Tensor:
        """Return the kernel's weights, which are 1 at a cosine of 1."""
        return (cosines - 1).mul_(self.sharpness).exp_()


def fit_cluster_move(
    points: Tensor,
    labels: Labels,
    prediction: Prediction,
    sharpness: float,
    class_weight: float = 0.5,
) -> tuple[ClusterMove, Tensor]:
    """Return the move, and the train rows' points as it would move them if they were new.

    `class_weight` is the weight of a row's classes beside its point, when rows are clustered.
    """
    clusters = _cluster_with_classes(points, labels, class_weight)
    sums = sums_by_cluster(points, clusters)
    masses = sums_by_cluster(labels.memberships, clusters)
    move = ClusterMove(sums, masses, sharpness)
    blocks = []
    for rows in torch.split(torch.arange(len(points)), _BLOCK_ROWS):
        own = _OwnClusters(
            clusters[rows],
            unit_length(sums[clusters[rows]] - points[rows]),
            (masses[clusters[rows]] - labels.memberships[rows]).clamp(min=0),
        )
        of_rows = Prediction(prediction.class_leans[rows], prediction.leans[rows])
        blocks.append(move.left_out(points[rows], of_rows, own))
    shifts, densities = (torch.cat(parts) for parts in zip(*blocks, strict=True))
    typical_shift = float(shifts.square().sum(dim=1).mean().sqrt())
    move.step = min(move.step, _LONGEST_MOVE / (typical_shift + _TINY))
    move.step *= _trust(densities, labels.memberships)
    return move, unit_length(points - move.step * shifts)


def _trust(densities: Tensor, memberships: Tensor) -> float:
    """Return from 0 to 1 how clearly the classes around a train row tell its own class.

    If they do not, a move would only undo the train rows' luck, and part the classes in new rows.
    """
    around = densities / (densities.sum(dim=1, keepdim=True) + _TINY)
    agreement = ((around - around.mean(dim=0)) * (memberships - memberships.mean(dim=0))).sum(dim=1)
    # Two neighbours count each other, so the rows are worth half as many independent ones.
    deviations = float(agreement.mean() / (agreement.std() + _TINY)) * (len(agreement) / 2) ** 0.5
    return float(np.interp(deviations, _EVIDENCE, (0, 1)))


class SpreadMove(nn.Module):
    """Moves each class part of the way to the common covariance.

    To first order, the shortest such map adds −A·z to a centred point z. A is symmetric and solves
    AΣ + ΣA = Δ, where Σ is the common covariance, and Δ the class's excess over it.
    """

    mean: Tensor
    #: A for each of the widest axes of the leans, of shape (n_axes, width, width).
    maps: Tensor

    def __init__(self, points: Tensor, labels: Labels):
        super().__init__()
        self.register_buffer("mean", points.mean(dim=0))
        centred = points - self.mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(points))
        variances = variances.clamp(min=0) + _VARIANCE_FLOOR / points.shape[1]
        spreads = variances.sqrt()
        white = centred @ axes / spreads
        weights = labels.on_axes[:, -_MOST_SPREAD_AXES:]
        maps = points.new_empty(weights.shape[1], *axes.shape)
        for index, weight in enumerate(weights.T):
            excess = spreads[:, None] * _excess_beyond_luck(white, weight) * spreads
            maps[index] = axes @ (excess / (variances[:, None] + variances)) @ axes.T
        self.register_buffer("maps", maps)

    def forward(self, points: Tensor, prediction: Prediction) -> Tensor:
        """Return the moved points."""
        shifts = (points - self.mean) @ self.maps
        leans = prediction.leans[:, -_MOST_SPREAD_AXES:]
        return points - _SPREAD_STEP * (leans.T[:, :, None] * shifts).sum(dim=0)


class MeanMove(nn.Module):
    """Shifts the points along their leans, by as much as gives all classes the same mean."""

    #: The shift for each axis of the leans, of shape (n_axes, width).
    shifts: Tensor

    def __init__(self, points: Tensor, labels: Labels, prediction: Prediction):
        super().__init__()
        response = labels.on_axes.T @ prediction.leans / len(points)
        response += _LEAN_RIDGE * torch.eye(len(response))
        differences = labels.on_axes.T @ points / len(points)
        self.register_buffer("shifts", torch.linalg.pinv(response) @ differences)

    def forward(self, points: Tensor, prediction: Prediction) -> Tensor:
        """Return the moved points, of length 1."""
        return unit_length(points - prediction.leans @ self.shifts)


def _excess_beyond_luck(white: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted covariance of whitened points, without the part that luck explains.

    To undo the train rows' luck would make the classes differ in new rows. Shuffled weights show
    how large an eigenvalue luck gives. It draws from torch's global generator.
    """
    shuffled = weights[torch.randperm(len(weights))]
    by_luck = torch.linalg.eigvalsh((white.T * shuffled) @ white / len(white)).abs().max()
    values, vectors = torch.linalg.eigh((white.T * weights) @ white / len(white))
    shrunk = (
        values.sign() * (values.square() - (_SHARE_OF_LUCK * by_luck).square()).clamp(min=0).sqrt()
    )
    excess: Tensor = (vectors * shrunk) @ vectors.T
    return excess


def _cluster_with_classes(points: Tensor, labels: Labels, class_weight: float) -> Tensor:
    """Return each row's cluster, whose rows are near each other and mostly of one class."""
    classes = labels.memberships - labels.memberships.mean(dim=0)
    rows = torch.cat([points, class_weight * classes], dim=1)
    n_clusters = min(_MOST_CLUSTERS, max(len(rows) // _ROWS_PER_CLUSTER, 1))
    return small_clusters(rows, labels.weights, n_clusters)
