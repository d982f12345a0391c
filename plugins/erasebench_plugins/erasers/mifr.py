"""MIFR: learn the most informative code, under a limit on what it says about the concept.

The *code* `z` is the low-dimensional vector from which a decoder rebuilds the input `x`. `a` is the
concept, as one-hot columns.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural import variational
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed

_WIDEST_DEFAULT_OUTPUT = 128


class MIFR(NetworkEraser):
    """Mutual information-based fair representations: an autoencoder against an adversary.

    The code must rebuild the row, while an adversary tries to read the concept from it. It is an
    oracle: its encoder must be told the class of every row that it erases.

    It minimises reconstruction + λ₁·KL(q ‖ prior) + λ₂·[ln r(a|z) − ln p(a)]. Here q is the
    encoder's Gaussian over codes z, a is the concept, and r is the adversary. The output is the
    mean of q.

    Args:
        prior_weight: λ₁, the weight of an upper bound on the code's information about the concept.
        adversary_weight: λ₂, the weight of a lower bound on that information.
        latent: the output's width. The default is the input's, up to 128.
        hidden: the width of the hidden layers.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step.
        learning_rate: Adam's learning rate at the start.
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
        epochs: Count | None = None,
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
        """Encode each row together with its class, and return the rescaled mean of its code."""
        return self._erase(X, concept)

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the encoder and decoder in turn with their adversary, and return the encoder."""
        n_rows, width = x.shape
        a = training.as_tensor(concept_matrix(concept), self.device)
        n_classes = a.shape[1]
        priors = a.mean(dim=0)
        latent = self.latent or min(width, _WIDEST_DEFAULT_OUTPUT)

        encoder = variational.GaussianEncoder(width + n_classes, self.hidden, latent)
        encoder.to(self.device)
        decoder = training.mlp([latent + n_classes, self.hidden, width]).to(self.device)
        adversary = training.mlp([latent, self.hidden, n_classes]).to(self.device)
        adversary_optimiser = self._adam(list(adversary.parameters()))

        def batch_loss(rows: Tensor) -> Tensor:
            """Train the adversary on the batch, and then return the autoencoder's loss on it."""
            mean, log_variance = encoder.posterior(torch.cat([x[rows], a[rows]], dim=1))
            z = variational.sample_codes(mean, log_variance)
            adversary_loss = -information_bound(adversary(z.detach()), a[rows], priors)
            training.gradient_step(adversary_optimiser, adversary_loss)
            return (
                variational.reconstruction_error(decoder, z, a[rows], x[rows])
                + self.prior_weight * variational.prior_divergence(mean, log_variance)
                + self.adversary_weight * information_bound(adversary(z), a[rows], priors)
            )

        training.minimise(
            batch_loss,
            self._adam([*encoder.parameters(), *decoder.parameters()]),
            rows=n_rows,
            batch_size=self.batch_size,
            steps=training.count_steps(self.epochs, n_rows, self.batch_size),
        )
        return encoder

    def _adam(self, weights: list[nn.Parameter]) -> torch.optim.Adam:
        """Create an Adam optimiser for these weights, with the authors' low momentum."""
        return torch.optim.Adam(weights, self.learning_rate, betas=(0.5, 0.999), fused=True)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        steps = training.count_steps(self.epochs, rows, self.batch_size)
        return steps * min(rows, self.batch_size) * (3e-5 + 1e-7 * width)


def information_bound(logits: Tensor, a: Tensor, priors: Tensor) -> Tensor:
    """Return mean [ln r(a|z) − ln p(a)], a lower bound on I(Z; A) that the best r makes tight.

    Args:
        logits: the adversary r's output for each row's code z.
        a: each row's class, one-hot.
        priors: each class's share p(a) of the train rows.
    """
    log_ratios = logits.log_softmax(dim=1) - priors.clamp_min(1e-30).log()
    return (log_ratios * a).sum(dim=1).mean()
