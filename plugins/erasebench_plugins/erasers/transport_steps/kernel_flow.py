"""Step 5 of `transport`, which is optional: even out the groups' clusters by kernel mean shift.

A group is a class of the concept, or a cluster of its values. Groups with equal means and
covariances can still gather in different spots. This step repeatedly moves each row away from where
its own group is dense, and towards where all groups are.

A *mean shift* is the kernel-weighted mean of the stored rows around a point. It shows in which
direction their density rises. The stored train rows are called *anchors*. *Half-whitening* divides
each principal axis by the square root of its standard deviation.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept

# Rows are moved only within this many leading principal axes.
_MOST_AXES = 384
_MOST_ANCHORS = 8000
_MOST_MOVES = 16
_STEP_SIZE = 0.9
_BLOCK_ROWS = 256


class KernelFlow(nn.Module):
    """A step that moves rows along the mean shift of all groups, minus their own group's.

    A mean shift estimates the gradient of a log density, so each move lowers the log odds of the
    row's group. The moves are made on *points*: half-whitened rows that are scaled to length 1.

    Args:
        into: the map from rows to half-whitened coordinates, of shape (width, n_axes).
        back: its inverse, of shape (n_axes, width).
        sizes: the number of anchors in each group.
        sharpness: the κ of the kernel exp(−κ·(1 − cosine)).
    """

    into: Tensor
    back: Tensor
    #: The anchors before each move, sorted by group, of shape (n_moves, n_anchors, n_axes).
    anchors: Tensor

    def __init__(self, into: Tensor, back: Tensor, sizes: list[int], sharpness: float):
        super().__init__()
        self.register_buffer("into", into)
        self.register_buffer("back", back)
        self.register_buffer("anchors", into.new_zeros(0))
        self.sizes = sizes
        self.sharpness = sharpness

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the moved rows, with length 1. The probabilities have a column for each group."""
        coordinates = rows @ self.into
        points = unit_length(coordinates)
        for anchors in self.anchors:
            points = self.move(points, group_probabilities, anchors.to(points))
        new_coordinates = points * coordinates.norm(dim=1, keepdim=True)
        return unit_length(rows + (new_coordinates - coordinates) @ self.back)

    def move(self, points: Tensor, group_probabilities: Tensor, anchors: Tensor) -> Tensor:
        """Return the points after one move, given the anchors as they were before that move."""
        # Each group attracts a point by its share of all rows, and repels it by the probability
        # that the point belongs to it.
        shares = group_probabilities.new_tensor(self.sizes) / sum(self.sizes)
        attractions = shares - group_probabilities
        anchors_by_group = torch.split(anchors, self.sizes)
        if torch.compiler.is_compiling():
            # An exported graph takes any number of rows, and so cannot hold a loop over them.
            return self._move_block(points, attractions, anchors_by_group)
        blocks = zip(
            torch.split(points, _BLOCK_ROWS), torch.split(attractions, _BLOCK_ROWS), strict=True
        )
        return torch.cat([self._move_block(*block, anchors_by_group) for block in blocks])

    def _move_block(
        self, points: Tensor, attractions: Tensor, anchors_by_group: tuple[Tensor, ...]
    ) -> Tensor:
        """Move each point along the groups' mean shifts, weighted by its row of `attractions`."""
        shifts = [self._mean_shift(points, anchors) for anchors in anchors_by_group]
        direction = (attractions[:, :, None] * torch.stack(shifts, dim=1)).sum(dim=1)
        return unit_length(points + _STEP_SIZE * direction)

    def _mean_shift(self, points: Tensor, anchors: Tensor) -> Tensor:
        """Return the kernel-weighted mean of the anchors around each point."""
        # This is 1 − cosine, in one pass over the matrix.
        distances = torch.addmm(points.new_ones(()), points, anchors.T, alpha=-1).clamp_(min=0)
        # The factor `distances` gives an anchor no weight on itself, so it moves as new rows do.
        weights = (distances * -self.sharpness).exp_() * distances
        return weights @ anchors / (weights.sum(dim=1, keepdim=True) + 1e-5)


def fit_kernel_flow(
    rows: Tensor, concept: GroupedConcept, group_probabilities: Tensor
) -> KernelFlow:
    """Choose anchors among the rows, move them through the flow, and store their path.

    An anchor attracts and repels as a member of its true group. It is itself moved by its predicted
    `group_probabilities`, of shape (n_rows, n_groups), as new rows will be.
    """
    variances, axes = leading_axes(rows, limit=_MOST_AXES)
    # Half-whitening lets small axes count too. Large ones, which hold most clusters, count more.
    gains = variances**-0.25
    effective_dimension = float(variances.sqrt().sum().square() / variances.sum().clamp(min=1e-12))

    anchor_rows = torch.randperm(len(rows))[:_MOST_ANCHORS]
    anchor_rows = anchor_rows[concept.groups[anchor_rows].argsort(stable=True)]
    n_groups = group_probabilities.shape[1]
    sizes = concept.groups[anchor_rows].bincount(minlength=n_groups).tolist()

    # More moves and a sharper kernel follow finer detail, which with few rows is only noise.
    anchors_per_column = len(anchor_rows) / rows.shape[1]
    n_moves = min(_MOST_MOVES, 1 + round(anchors_per_column**0.5))
    sharpness = min(anchors_per_column, 256) ** (1 / 6) / 2 * effective_dimension**0.5
    flow = KernelFlow(into=axes * gains, back=(axes / gains).T, sizes=sizes, sharpness=sharpness)

    anchors = unit_length(rows[anchor_rows] @ flow.into).float()
    anchor_probabilities = group_probabilities[anchor_rows].float()
    path = [anchors]
    for _ in range(n_moves - 1):
        anchors = flow.move(anchors, anchor_probabilities, anchors)
        path.append(anchors)
    flow.anchors = torch.stack(path)
    return flow
