"""The steps around an eraser's network, as modules."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.common.types import Array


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
