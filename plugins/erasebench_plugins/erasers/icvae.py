"""ICVAE: a VAE whose decoder is told the concept, so that the code need not hold it."""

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


class ICVAE(NetworkEraser):
    """Invariant conditional VAE: an autoencoder whose decoder is given the concept.

    The code therefore has no need to carry the concept, and a penalty on its information pushes the
    concept out. The encoder never reads a label, so new rows need none.

    It minimises (1 + λ)·reconstruction + β·KL(q ‖ prior) + λ·mean KL(qᵢ ‖ qⱼ), and outputs the
    encoder's mean.

    Args:
        lam: λ, the weight of the bound on I(Z; A).
        beta: β, the weight of the prior.
        latent: the output's width. The default is a third of the input's, up to 32.
        hidden: the width of the hidden layers.
        epochs: passes over the rows.
        batch_size: rows per step.
        learning_rate: of Adam, at the start.
    """

    name = "icvae"
    method_family = "mutual information"
    concept_kinds = ("categorical", "continuous", "vector")
    search_space: ClassVar = {
        "lam": (0.01, 10.0, "log"),
        "beta": (1e-3, 3.0, "log"),
        "latent": (4, 128, "log"),
        "learning_rate": (2e-4, 3e-3, "log"),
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
        epochs: Count = 100,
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
        n, d = x.shape
        a, latent = (
            training.as_tensor(concept_matrix(concept), self.device),
            self.latent or min(math.ceil(d / 3), 32),
        )
        encoder = variational.GaussianEncoder(d, self.hidden, latent).to(self.device)
        decoder = training.mlp([latent + a.shape[1], self.hidden, d]).to(self.device)

        def loss(rows: Tensor) -> Tensor:
            posterior = encoder.posterior(x[rows])
            z = variational.sample(*posterior)
            return (
                (1 + self.lam) * variational.reconstruction_error(decoder, z, a[rows], x[rows])
                + self.beta * variational.prior_divergence(*posterior)
                + self.lam * pairwise_divergence(*posterior)
            )

        weights = [*encoder.parameters(), *decoder.parameters()]
        optimiser = torch.optim.Adam(weights, self.learning_rate, fused=True)
        training.minimise(loss, optimiser, rows=n, batch_size=self.batch_size, epochs=self.epochs)
        return encoder

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.epochs * rows * (2e-5 + 1e-7 * width)


def pairwise_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(qᵢ ‖ qⱼ) averaged over all pairs, from the batch's moments. The logarithms cancel."""
    squares = (mean - mean.mean(dim=0)).square()
    spread = log_variance.exp().mean(dim=0) + squares.mean(dim=0) + squares
    return (spread * (-log_variance).exp() - 1).sum(dim=1).mean() / 2
