"""The steps of `turned-down` as one torch module, and a way to run a step on arrays."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.turned_down_steps.noise_mixer import NoiseMixer
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array


class Chain(nn.Module):
    """A module that erases rows and narrows them, mixes in their noise, and rounds them to codes.

    A step that is not wanted is None.
    """

    def __init__(
        self,
        eraser: nn.Module,
        narrowing: nn.Module | None,
        mixer: NoiseMixer | None,
        coder: nn.Module | None,
    ):
        super().__init__()
        self.eraser = eraser
        self.narrowing = narrowing
        self.mixer = mixer
        self.coder = coder

    def forward(self, x: Tensor) -> Tensor:
        """Run the steps on a matrix of rows."""
        x = x.float()  # An eraser's module takes float32, whatever the later steps compute in.
        z: Tensor = self.eraser(x.clone())  # The noise needs x, which a plugin might write to.
        if self.narrowing is not None:
            z = self.narrowing(z)
        if self.mixer is not None:
            z = self.mixer(x, z)
        if self.coder is not None:
            z = self.coder(z)
        return z


def run_step(step: nn.Module, *inputs: Array) -> Array:
    """Return a step's output for arrays of any number of rows, in the last array's dtype."""

    def run_block(rows: slice) -> Array:
        """Return the output for some of the rows."""
        blocks = [torch.from_numpy(np.array(array[rows])) for array in inputs]
        return np.asarray(step(*blocks).numpy())

    return compute_in_blocks(run_block, len(inputs[-1]), inputs[-1].dtype)
