"""ICVAE: a VAE whose decoder is told the concept, so that the code need not hold it.

A VAE is a variational autoencoder. Its *code* `z` is the low-dimensional vector from which the
decoder rebuilds the input `x`, and `a` is the concept as columns.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural import variational
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, NonNegative, Positive, Seed

_WIDEST_DEFAULT_OUTPUT = 32


class ICVAE(NetworkEraser):
    """Invariant conditional VAE: an autoencoder whose decoder is given the concept.

    The code therefore has no need to carry the concept, and a penalty on its information pushes the
    concept out. The encoder never reads a label, so new rows need none.

    It minimises (1 + λ)·reconstruction + β·KL(q ‖ prior) + λ·mean KL(qᵢ ‖ qⱼ), where qᵢ is the
    encoder's Gaussian for row i. The output is that Gaussian's mean.

    Args:
        lam: λ, the weight of the bound on the code's information about the concept.
        beta: β, the weight of the prior.
        latent: the output's width. The default is a third of the input's, up to 32.
        hidden: the width of the hidden layers.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step.
        learning_rate: Adam's learning rate at the start.
    """

    name = "icvae"
    method_family = "mutual information"
    concept_kinds = ("categorical", "continuous", "vector")
    search_space: ClassVar = {
        "lam": (1e-3, 10.0, "log"),
        "beta": (1e-3, 3.0, "log"),
        "latent": (1, 128, "log"),
        "learning_rate": (5e-5, 1e-2, "log"),
    }
    tradeoff = "lam"
    citation = (
        "Daniel Moyer, Shuyang Gao, Rob Brekelmans, Greg {Ver Steeg}, Aram Galstyan 2018. "
        "Invariant Representations without Adversarial Training. arXiv:1805.09458."
    )

    def __init__(
        self,
        lam: NonNegative = 0.3,
        beta: NonNegative = 0.1,
        latent: Count | None = None,
        hidden: Count = 512,
        epochs: Count | None = None,
        batch_size: BatchSize = 200,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.lam = lam
        self.beta = beta
        self.latent = latent
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the encoder together with its decoder, and return the encoder."""
        n_rows, width = x.shape
        a = training.as_tensor(concept_matrix(concept), self.device)
        latent = self.latent or min(math.ceil(width / 3), _WIDEST_DEFAULT_OUTPUT)
        encoder = variational.GaussianEncoder(width, self.hidden, latent).to(self.device)
        decoder = training.mlp([latent + a.shape[1], self.hidden, width]).to(self.device)

        def batch_loss(rows: Tensor) -> Tensor:
            """Return the weighted sum of the reconstruction error and the two divergences."""
            mean, log_variance = encoder.posterior(x[rows])
            z = variational.sample_codes(mean, log_variance)
            return (
                (1 + self.lam) * variational.reconstruction_error(decoder, z, a[rows], x[rows])
                + self.beta * variational.prior_divergence(mean, log_variance)
                + self.lam * pairwise_divergence(mean, log_variance)
            )

        weights = [*encoder.parameters(), *decoder.parameters()]
        training.minimise(
            batch_loss,
            torch.optim.Adam(weights, self.learning_rate, fused=True),
            rows=n_rows,
            batch_size=self.batch_size,
            steps=training.count_steps(self.epochs, n_rows, self.batch_size),
        )
        return encoder

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        steps = training.count_steps(self.epochs, rows, self.batch_size)
        return steps * min(rows, self.batch_size) * (2e-5 + 1e-7 * width)


def pairwise_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return KL(qᵢ ‖ qⱼ) between the Gaussians of two rows, averaged over all pairs of the batch.

    In that average, the ratios of the log-variances cancel. The rest needs only the moments of the
    batch, so no pair is formed.
    """
    squared_deviations = (mean - mean.mean(dim=0)).square()
    # For each row j, this is the mean over i of variance_i + (mean_i − mean_j)².
    numerators = (
        log_variance.exp().mean(dim=0) + squared_deviations.mean(dim=0) + squared_deviations
    )
    return (numerators * (-log_variance).exp() - 1).sum(dim=1).mean() / 2
