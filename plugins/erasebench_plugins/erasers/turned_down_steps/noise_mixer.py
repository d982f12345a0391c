"""Replace a share of each column's variance with keyed noise, and stay in the rows' space."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.inputs.row_noise import RowNoise
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class NoiseMixer(nn.Module):
    """A module that mixes erased rows with noise, which is a hash of the rows before erasure.

    With s for the share and σ for a column's spread, it gives

        mean + (1 − s) (z − mean) + √(s (1 − s)) σ noise.

    Of all scalings of that mixture, this is the best linear guess of z. So a linear model that was
    trained on z stays calibrated on it.

    Args:
        X: the train rows.
        Z: their erased form.
        share: the share of the output's variance that is noise.
        salt: the part of the noise's key that does not come from X.
    """

    mean: Tensor
    signal_gains: Tensor
    noise_gains: Tensor

    def __init__(self, X: Array, Z: Array, share: float, salt: str):
        super().__init__()
        moments = Moments(Z)
        spreads = np.sqrt(moments.variances)
        self.register_buffer("mean", torch.tensor(moments.mean))
        # A column that was constant gets no noise, so no new row may show through it.
        self.register_buffer("signal_gains", torch.tensor((1 - share) * (spreads > 0)))
        self.register_buffer("noise_gains", torch.tensor(np.sqrt(share * (1 - share)) * spreads))
        self.noise = RowNoise(X, Z.shape[1], salt)

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        """Return the erased rows z, mixed with the noise of the original rows x."""
        signal = self.signal_gains * (z.double() - self.mean)
        mixture: Tensor = self.mean + signal + self.noise_gains * self.noise(x)
        return mixture.to(z.dtype)
