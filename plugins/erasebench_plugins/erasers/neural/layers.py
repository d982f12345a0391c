"""Torch modules without trainable weights, which erasers put before or after their networks.

Saved erasers store the names of these classes and of their attributes, so those cannot change.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array


class Rescale(nn.Module):
    """A layer that subtracts the row `centre`, and multiplies the result by the number `gain`."""

    centre: Tensor

    def __init__(self, centre: Array, gain: float):
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre.astype(np.float32)))
        self.gain = gain

    def forward(self, x: Tensor) -> Tensor:
        """Return (x − centre) × gain."""
        return (x - self.centre) * self.gain


class UnitLength(nn.Module):
    """A layer that scales each row to length 1."""

    def forward(self, x: Tensor) -> Tensor:
        """Divide each row by its length. A row of zeros stays as it is."""
        return nn.functional.normalize(x, dim=-1)


class FourierFeatures(nn.Module):
    """Random Fourier features, whose inner products estimate the kernel exp(−‖a − b‖²/2σ²).

    Args:
        width: the number of input columns.
        size: the number of features, rounded down to an even number.
        bandwidth: the kernel's σ.
    """

    frequencies: Tensor

    def __init__(self, width: int, size: int, bandwidth: float):
        super().__init__()
        self.register_buffer("frequencies", torch.randn(width, size // 2) / bandwidth)

    def forward(self, x: Tensor) -> Tensor:
        """Return the cosines and sines of random projections of each row, scaled to length 1."""
        angles = x @ self.frequencies
        return torch.cat([angles.cos(), angles.sin()], dim=-1) / math.sqrt(angles.shape[-1])
