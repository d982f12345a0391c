"""The last step in saved erasers of `transport`'s revision 1. No fit makes it any more.

It moves each row by kernel mean shift, as `cluster_flow.py` does. But its *anchors*, towards and
from which rows move, are the train rows themselves.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import unit_length

_STEP_SIZE = 0.9
_BLOCK_ROWS = 256


class KernelFlow(nn.Module):
    """A step that moves rows along the mean shift of all groups, minus their own group's.

    A mean shift estimates the gradient of a log density, so each move lowers the log odds of the
    row's group. The moves are made on *points*: half-whitened rows that are scaled to length 1.
    """

    #: The map from rows to half-whitened coordinates, of shape (width, n_axes), and its inverse.
    into: Tensor
    back: Tensor
    #: The anchors before each move, sorted by group, of shape (n_moves, n_anchors, n_axes).
    anchors: Tensor
    #: The number of anchors in each group.
    sizes: list[int]
    #: The κ of the kernel exp(−κ·(1 − cosine)).
    sharpness: float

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
