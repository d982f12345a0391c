"""Make a point of each row, which holds what the codes are to keep.

Each space is a module that takes the rows and their probabilities of the concept's classes.
"""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.predictor import CrossFit
from erasebench_plugins.erasers.transport_steps.algebra import (
    leading_axes,
    remove_directions,
    unit_length,
)
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array

_MOST_AXES = 128
# A direction of the classes' means is a main one with this share of the widest one's variance.
_MAIN_SHARE = 0.1
_LESS_SURE_SHARE = 0.1
# This is added to a probability before its logarithm is taken.
_TINY = 1e-30


class DirectionSpace(nn.Module):
    """The direction of a row from the mean of its predicted class, on the leading principal axes.

    Args:
        X: the train rows.
        labels: their classes of the concept, as columns of 0 and 1.
        most_axes: the most principal axes to keep.
        projects: leave out the main directions in which the classes' means differ.
    """

    mean: Tensor
    #: The orthonormal axes, of shape (width, n_axes).
    axes: Tensor
    class_shares: Tensor
    #: How far each class moves a row along the axes, of shape (n_classes, n_axes).
    class_shifts: Tensor

    def __init__(
        self, X: Array, labels: Array, most_axes: int = _MOST_AXES, *, projects: bool = False
    ):
        super().__init__()
        mean, self.scale = mean_and_scale(X)
        centred = (X - mean) / self.scale
        class_shifts, explained = regress_on_classes(centred, labels)
        residuals = torch.tensor(centred - explained)
        if projects:
            residuals = remove_directions(residuals, _main_directions(explained))
        _, axes = leading_axes(residuals, most_axes)
        if not axes.shape[1]:  # The rows of each class are all equal.
            axes = axes.new_zeros(X.shape[1], 1)
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("axes", axes)
        self.register_buffer("class_shares", torch.tensor(labels.mean(axis=0)))
        self.register_buffer("class_shifts", torch.tensor(class_shifts) @ axes)

    def forward(self, x: Tensor, probabilities: Tensor) -> Tensor:
        """Return points of length 1, of shape (n_rows, n_axes)."""
        coordinates = (x - self.mean) / self.scale @ self.axes
        leans = probabilities - self.class_shares
        return unit_length(coordinates - leans @ self.class_shifts)


def regress_on_classes(centred: Array, labels: Array) -> tuple[Array, Array]:
    """Return how far each class shifts the centred rows, and what that explains of each row."""
    centred_labels = labels - labels.mean(axis=0)
    class_shifts = np.linalg.pinv(centred_labels, rtol=1e-6) @ centred
    return class_shifts, centred_labels @ class_shifts


def _main_directions(explained: Array) -> Tensor:
    """Return, as columns, the few directions that hold most of what the classes explain."""
    variances, axes = leading_axes(torch.tensor(explained), limit=explained.shape[1] // 2)
    if not len(variances):
        return axes
    return axes[:, variances >= _MAIN_SHARE * variances.max()]


class TaskSpace(nn.Module):
    """A row's predicted task: the probabilities of its classes, or its expected numbers.

    If the task is easy, most probabilities are all but 0 or 1. No price could then move only some
    of those rows. So a little of a less sure prediction is mixed in, which keeps them in order.

    Args:
        fit: predicts the task's classes, or the bins of its numbers.
        class_values: the point that stands for each class or bin.
    """

    class_values: Tensor

    def __init__(self, fit: CrossFit, class_values: Array):
        super().__init__()
        self.predictor = fit.predictor
        self.register_buffer("class_values", torch.tensor(class_values))
        #: The power that makes the probabilities less sure. It brings most ratios below e².
        self.power = 1 / max(1.0, float(np.log(fit.probabilities + _TINY).std()))

    def forward(self, x: Tensor, probabilities: Tensor) -> Tensor:
        """Return the points. The probabilities of the concept play no part in them."""
        return self.points(self.predictor(x))

    def points(self, task_probabilities: Tensor) -> Tensor:
        """Return the points of rows that have these probabilities of the task's classes."""
        logits = self.power * (task_probabilities + _TINY).log()
        less_sure = self.predictor.normalise(logits).exp()
        mixed = (1 - _LESS_SURE_SHARE) * task_probabilities + _LESS_SURE_SHARE * less_sure
        return mixed @ self.class_values
