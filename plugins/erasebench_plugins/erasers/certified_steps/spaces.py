"""Make a point of each row, which holds what the codes are to keep.

Each space is a module that takes the rows and their probabilities of the concept's classes.
"""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.predictor import ClassPredictor
from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array

_MOST_AXES = 128


class DirectionSpace(nn.Module):
    """The direction of a row from the mean of its predicted class, on the leading principal axes.

    Args:
        X: the train rows.
        labels: their classes of the concept, as columns of 0 and 1.
    """

    mean: Tensor
    #: The orthonormal axes, of shape (width, n_axes).
    axes: Tensor
    class_shares: Tensor
    #: How far each class moves a row along the axes, of shape (n_classes, n_axes).
    class_shifts: Tensor

    def __init__(self, X: Array, labels: Array):
        super().__init__()
        mean, self.scale = mean_and_scale(X)
        centred = (X - mean) / self.scale
        centred_labels = labels - labels.mean(axis=0)
        class_shifts = np.linalg.pinv(centred_labels, rtol=1e-6) @ centred
        _, axes = leading_axes(torch.tensor(centred - centred_labels @ class_shifts), _MOST_AXES)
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


class TaskSpace(nn.Module):
    """A row's predicted task: the probabilities of its classes, or its expected numbers.

    Args:
        predictor: predicts the task's classes, or the bins of its numbers.
        class_values: the point that stands for each class or bin.
    """

    class_values: Tensor

    def __init__(self, predictor: ClassPredictor, class_values: Array):
        super().__init__()
        self.predictor = predictor
        self.register_buffer("class_values", torch.tensor(class_values))

    def forward(self, x: Tensor, probabilities: Tensor) -> Tensor:
        """Return the points. The probabilities of the concept play no part in them."""
        points: Tensor = self.predictor(x) @ self.class_values
        return points
