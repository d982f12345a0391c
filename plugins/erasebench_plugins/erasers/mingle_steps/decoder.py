"""The last step of `mingle`, which maps the moved points back to the input's space."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.spaces import regress_on_classes
from erasebench_plugins.types import Array

# The ridge, as a share of the points' mean variance.
_RIDGE = 1e-3


class Decoder(nn.Module):
    """A layer that gives the best linear guess of a row without its class's mean, in float64.

    The guess is a function of the moved point alone, so it can tell no more than that point does.

    Args:
        points: the train rows' moved points.
        X: the train rows.
        classes: their classes of the concept, as columns of 0 and 1.
    """

    weights: Tensor
    offset: Tensor

    def __init__(self, points: Array, X: Array, classes: Array):
        super().__init__()
        mean = X.mean(axis=0)
        _, explained = regress_on_classes(X - mean, classes)
        residuals = X - mean - explained

        centred = points - points.mean(axis=0)
        gram = centred.T @ centred
        gram += (_RIDGE * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
        weights = np.linalg.solve(gram, centred.T @ residuals)
        self.register_buffer("weights", torch.tensor(weights))
        self.register_buffer("offset", torch.tensor(mean - points.mean(axis=0) @ weights))

    def forward(self, points: Tensor) -> Tensor:
        """Return the erased rows."""
        return points @ self.weights + self.offset
