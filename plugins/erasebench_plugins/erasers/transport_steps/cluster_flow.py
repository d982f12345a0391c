"""Step 5 of `transport`, which is optional: even out the groups' clusters by kernel mean shift.

A group is a class of the concept, or a cluster of its values. Groups with equal means and
covariances can still gather in different spots. This step repeatedly moves each row away from where
its own group is dense, and towards where the others are. It stores only the means of small
clusters, and no train row.

*Half-whitening* divides each principal axis by the square root of its standard deviation.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept
from erasebench_plugins.erasers.transport_steps.moves import (
    Labels,
    Prediction,
    fit_cluster_move,
)

# Rows are moved only within this many leading principal axes.
_MOST_AXES = 256
_MOST_ROWS = 9000
_ROUNDS = 8
# The kernel's sharpness, in units of the root of the points' effective number of dimensions.
_SHARPNESS = 2.5
# With so high a weight on the groups, each cluster holds only one group.
_WEIGHT_OF_GROUPS = 3.0


class GroupFlow(nn.Module):
    """A step that makes a *point* of each row, moves it several times, and makes a row of it again.

    A point is a half-whitened row that is scaled to length 1. The moves are computed in float32.

    Args:
        into: the map from rows to half-whitened coordinates, of shape (width, n_axes).
        back: its inverse, of shape (n_axes, width).
        group_probabilities: the train rows' predicted groups, of shape (n_rows, n_groups).
    """

    into: Tensor
    back: Tensor
    mean_probabilities: Tensor

    def __init__(self, into: Tensor, back: Tensor, group_probabilities: Tensor):
        super().__init__()
        self.register_buffer("into", into.float())
        self.register_buffer("back", back.float())
        self.register_buffer("mean_probabilities", group_probabilities.mean(dim=0).float())
        self.moves = nn.ModuleList()

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the moved rows, with length 1. The probabilities have a column for each group."""
        rows = rows.to(self.into)
        prediction = self.prediction(group_probabilities)
        coordinates = rows @ self.into
        points = unit_length(coordinates)
        for move in self.moves:
            points = move(points, prediction)
        new_coordinates = points * coordinates.norm(dim=1, keepdim=True)
        return unit_length(rows + (new_coordinates - coordinates) @ self.back)

    def prediction(self, group_probabilities: Tensor) -> Prediction:
        """Return what the moves need to know of rows with these probabilities."""
        leans = group_probabilities.to(self.into) - self.mean_probabilities
        return Prediction(class_leans=leans, leans=leans)


def fit_group_flow(
    rows: Tensor, concept: GroupedConcept, group_probabilities: Tensor, weights: Tensor
) -> GroupFlow:
    """Fit each move on a sample of the rows, as the earlier moves have left them.

    `weights` says how much each row counts towards the size of its cluster.
    """
    variances, axes = leading_axes(rows, limit=_MOST_AXES)
    # Half-whitening lets small axes count too. Large ones, which hold most clusters, count more.
    gains = variances**-0.25
    flow = GroupFlow(axes * gains, (axes / gains).T, group_probabilities)
    if not len(variances):
        return flow
    effective_dimension = float(variances.sqrt().sum().square() / variances.sum())
    sharpness = _SHARPNESS * effective_dimension**0.5

    sample = torch.randperm(len(rows))[:_MOST_ROWS]
    prediction = flow.prediction(group_probabilities[sample])
    groups = concept.one_hot[sample].float()
    labels = Labels(groups, on_axes=groups - groups.mean(dim=0), weights=weights[sample])
    points = unit_length(rows[sample].float() @ flow.into)
    for _ in range(_ROUNDS):
        move, points = fit_cluster_move(points, labels, prediction, sharpness, _WEIGHT_OF_GROUPS)
        flow.moves.append(move)
    return flow
