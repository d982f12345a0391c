"""MIFR: the most informative code under a limit on what it says of the concept."""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural import variational
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed


class MIFR(NetworkEraser):
    """Mutual information-based fair representations: an autoencoder against an adversary.

    The code must rebuild the row, while an adversary tries to read the concept from it. It is an
    oracle: its encoder must be told the class of every row that it erases.

    It minimises reconstruction + λ₁·KL(q ‖ prior) + λ₂·[ln r(a|z) − ln p(a)] against an adversary
    r, and outputs the encoder's mean.

    Args:
        prior_weight: λ₁, on an upper bound of I(Z; A).
        adversary_weight: λ₂, on a lower bound of it.
        latent: the output's width. The default is the input's, up to 128.
        hidden: the width of the hidden layers.
        epochs: passes over the rows.
        batch_size: rows per step.
        learning_rate: of Adam, at the start.
    """

    name = "mifr"
    method_family = "mutual information"
    concept_kinds = ("categorical",)
    needs_concept = True
    search_space: ClassVar = {
        "prior_weight": (1e-3, 3.0, "log"),
        "adversary_weight": (0.3, 300.0, "log"),
        "latent": (8, 256, "log"),
        "learning_rate": (2e-4, 3e-3, "log"),
    }
    tradeoff = "adversary_weight"
    citation = (
        "Jiaming Song, Pratyusha Kalluri, Aditya Grover, Shengjia Zhao, Stefano Ermon 2019. "
        "Learning Controllable Fair Representations. arXiv:1812.04218."
    )

    def __init__(
        self,
        prior_weight: NonNegative = 0.1,
        adversary_weight: NonNegative = 10.0,
        latent: Count | None = None,
        hidden: Count = 512,
        epochs: Count = 100,
        batch_size: BatchSize = 200,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.prior_weight = prior_weight
        self.adversary_weight = adversary_weight
        self.latent = latent
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        return self._erase(X, concept)

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        n, d = x.shape
        a, latent = (
            training.as_tensor(concept_matrix(concept), self.device),
            self.latent or min(d, 128),
        )
        classes, shares = a.shape[1], a.mean(dim=0)
        encoder = variational.GaussianEncoder(d + classes, self.hidden, latent).to(self.device)
        decoder = training.mlp([latent + classes, self.hidden, d]).to(self.device)
        adversary = training.mlp([latent, self.hidden, classes]).to(self.device)
        opponent = self._adam([*adversary.parameters()])

        def loss(rows: Tensor) -> Tensor:
            posterior = encoder.posterior(torch.cat([x[rows], a[rows]], dim=1))
            z = variational.sample(*posterior)
            training.descend(opponent, -information_bound(adversary(z.detach()), a[rows], shares))
            return (
                variational.reconstruction_error(decoder, z, a[rows], x[rows])
                + self.prior_weight * variational.prior_divergence(*posterior)
                + self.adversary_weight * information_bound(adversary(z), a[rows], shares)
            )

        optimiser = self._adam([*encoder.parameters(), *decoder.parameters()])
        training.minimise(loss, optimiser, rows=n, batch_size=self.batch_size, epochs=self.epochs)
        return encoder

    def _adam(self, weights: list[nn.Parameter]) -> torch.optim.Adam:
        return torch.optim.Adam(weights, self.learning_rate, betas=(0.5, 0.999), fused=True)

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.epochs * rows * (3e-5 + 1e-7 * width)


def information_bound(logits: Tensor, a: Tensor, shares: Tensor) -> Tensor:
    """mean [ln r(a|z) − ln p(a)], a lower bound on I(Z; A) that the best r makes tight."""
    return ((logits.log_softmax(dim=1) - shares.clamp_min(1e-30).log()) * a).sum(dim=1).mean()
