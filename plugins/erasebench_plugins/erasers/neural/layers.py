"""The steps around an eraser's network, as modules."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array


class Rescale(nn.Module):
    """(x − centre) × gain."""

    centre: Tensor

    def __init__(self, centre: Array, gain: float):
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre.astype(np.float32)))
        self.gain = gain

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) * self.gain


class UnitLength(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x, dim=-1)


class FourierFeatures(nn.Module):
    """Random sines and cosines, whose inner products estimate exp(−‖a − b‖²/2σ²)."""

    frequencies: Tensor

    def __init__(self, width: int, size: int, bandwidth: float):
        super().__init__()
        self.register_buffer("frequencies", torch.randn(width, size // 2) / bandwidth)

    def forward(self, x: Tensor) -> Tensor:
        angles = x @ self.frequencies
        return torch.cat([angles.cos(), angles.sin()], dim=-1) / math.sqrt(angles.shape[-1])
