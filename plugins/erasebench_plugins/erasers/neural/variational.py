"""The Gaussian encoder and conditional decoder that MIFR and ICVAE share."""

import torch
from torch import Tensor, nn

from erasebench_plugins.numerics import training


class GaussianEncoder(nn.Module):
    """q(z | input), a diagonal Gaussian. Called as a network, it gives the mean."""

    def __init__(self, width: int, hidden: int, latent: int):
        super().__init__()
        self.layers = training.mlp([width, hidden, 2 * latent])

    def posterior(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance."""
        mean, log_variance = self.layers(inputs).chunk(2, dim=-1)
        return mean, log_variance.clamp(-12, 8)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.posterior(inputs)[0]


def sample(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def prior_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(q ‖ N(0, I)), averaged over rows."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2


def reconstruction_error(decoder: nn.Module, z: Tensor, a: Tensor, x: Tensor) -> Tensor:
    """−ln p(x | z, a) for a Gaussian decoder of unit variance, up to a constant."""
    guess: Tensor = decoder(torch.cat([z, a], dim=1))
    return (guess - x).square().sum(dim=1).mean() / 2
