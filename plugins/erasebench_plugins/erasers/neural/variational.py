"""The parts of a variational autoencoder that the erasers MIFR and ICVAE share.

The encoder gives each row a Gaussian distribution q over codes z, called its posterior. The decoder
rebuilds the row x from a sampled code and the row's concept a.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.numerics import training


class GaussianEncoder(nn.Module):
    """A network with one hidden layer that maps each row to a Gaussian with a diagonal covariance.

    Args:
        width: the number of input columns.
        hidden: the width of the hidden layer.
        latent: the number of columns of a code.
    """

    def __init__(self, width: int, hidden: int, latent: int):
        super().__init__()
        self.layers = training.mlp([width, hidden, 2 * latent])

    def posterior(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's mean and log-variance, both of shape (n_rows, latent)."""
        mean, log_variance = self.layers(inputs).chunk(2, dim=-1)
        return mean, log_variance.clamp(-12, 8)  # The bounds keep the variance finite and above 0.

    def forward(self, inputs: Tensor) -> Tensor:
        """Return each row's mean, which the erasers give as their output."""
        mean, _ = self.posterior(inputs)
        return mean


def sample_codes(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Draw one code from each row's Gaussian, in a way that lets gradients pass."""
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def prior_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the divergence KL(q ‖ N(0, I)) of each row's Gaussian q, averaged over the rows."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2


def reconstruction_error(decoder: nn.Module, z: Tensor, a: Tensor, x: Tensor) -> Tensor:
    """Return half the mean squared distance between the rows x and their decoding from z and a.

    Up to a constant, that is −ln p(x | z, a) for a Gaussian decoder of unit variance.
    """
    reconstruction: Tensor = decoder(torch.cat([z, a], dim=1))
    return (reconstruction - x).square().sum(dim=1).mean() / 2
