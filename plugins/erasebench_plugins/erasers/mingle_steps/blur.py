"""The fitted map of `mingle`: move a row, add keyed noise, and go back to the input's space."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.inputs.row_noise import RowNoise
from erasebench_plugins.erasers.mingle_steps.flow import FittedFlow
from erasebench_plugins.erasers.transport_steps.algebra import unit_length
from erasebench_plugins.types import Array

# The decoder's ridge, as a share of the points' mean variance.
_RIDGE = 1e-3


class BlurredFlow(nn.Module):
    """A module that gives the best linear guess of a row, from its moved and noisy point.

    What is guessed is the row without its class's mean. The guess is a function of the noisy point
    alone, so it can tell no more than that point does.

    Args:
        fitted: the flow.
        X: the train rows, in float64.
        classes: their classes of the concept, as columns of 0 and 1.
        share: the share of a point's variance that is noise.
        salt: the part of the noise's key that does not come from X.
    """

    decoder: Tensor
    offset: Tensor

    def __init__(self, fitted: FittedFlow, X: Array, classes: Array, share: float, salt: str):
        super().__init__()
        self.flow, moved = fitted
        width = moved.shape[1]
        self.noise = RowNoise(X, width, salt)
        self.noise_gain = (share / (1 - share) / width) ** 0.5

        points = self._blur(torch.tensor(X), moved).numpy()
        centred = points - points.mean(axis=0)
        centred_classes = classes - classes.mean(axis=0)
        mean = X.mean(axis=0)
        class_shifts = np.linalg.pinv(centred_classes, rtol=1e-6) @ (X - mean)
        gram = centred.T @ centred
        gram += (_RIDGE * np.trace(gram) / width + 1e-12) * np.eye(width)
        decoder = np.linalg.solve(gram, centred.T @ (X - mean - centred_classes @ class_shifts))
        self.register_buffer("decoder", torch.tensor(decoder))
        self.register_buffer("offset", torch.tensor(mean - points.mean(axis=0) @ decoder))

    def forward(self, x: Tensor) -> Tensor:
        """Return the erased form of float64 rows."""
        return self._blur(x, self.flow(x)) @ self.decoder + self.offset

    def _blur(self, x: Tensor, moved: Tensor) -> Tensor:
        """Return the moved points with the noise of the rows x, at length 1 and in float64."""
        # All rows get equally much. More noise for rows that moved far would mark those rows.
        return unit_length(moved.double() + self.noise_gain * self.noise(x))
