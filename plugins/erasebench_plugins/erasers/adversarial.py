"""Adversarial training: an encoder learns to raise the loss of a predictor of the concept.

The *adversary* is that predictor. In this file, `x` is the scaled input, `a` is the concept as
columns, and `z` is the *code*: the encoder's output, from which a decoder rebuilds `x`.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.whitening import whiten
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, NonNegative, Positive, Seed, Share

_WIDEST_DEFAULT_CODE = 64
_LEAST_STEPS_PER_EPOCH = 6
# The weight of the penalty that keeps the covariance of the codes near the identity.
_COLLAPSE_WEIGHT = 0.1
# The ridge of the whitening, as a share of the codes' total variance.
_WHITENING_RIDGE = 1e-5


class Adversarial(NetworkEraser):
    """Trains an autoencoder to fool a classifier that tries to read the concept from its code.

    The classifier's gradient is reversed before it reaches the encoder, so the encoder learns to
    hide what the classifier finds. The output is the autoencoder's reconstruction of the row.

    Elazar and Goldberg's settings, for a text encoder, are
    `lam=1,code=300,adversary_steps=1,whiten=false,noise=0,batch_size=32`.

    Args:
        lam: λ. The encoder gets −λ times the adversary's gradient.
        hidden: the width of the hidden layers.
        dropout: the share of the adversary's hidden units that each step drops.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps. With few
            rows, each counts as six steps.
        batch_size: rows per step.
        learning_rate: the autoencoder's learning rate at the start, with Adam. The adversary's is
            three times as high, and does not decay.
        code: the width of the code. The default is half the input's, up to 64.
        adversary_steps: the adversary's steps for each one of the encoder. With only one, the
            encoder outruns the adversary.
        whiten: the adversary sees each batch's codes whitened, so shrinking a direction hides
            nothing.
        noise: the standard deviation of noise that is added to the scaled inputs in training, so
            that the encoder cannot learn its rows by heart. The default is √(columns / rows).
    """

    name = "adversarial"
    revision = 2
    method_family = "adversarial"
    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"epochs": 2, "hidden": 16}
    search_space: ClassVar = {
        "lam": (0.01, 10.0, "log"),
        "learning_rate": (1e-4, 2e-2, "log"),
        "code": (4, 200, "log"),
    }
    tradeoff = "lam"
    citation = (
        "Yaroslav Ganin, Victor Lempitsky 2015. Unsupervised Domain Adaptation by "
        "Backpropagation. arXiv:1409.7495.\n"
        "Yanai Elazar, Yoav Goldberg 2018. Adversarial Removal of Demographic Attributes from "
        "Text Data. arXiv:1808.06640."
    )

    def __init__(
        self,
        lam: NonNegative = 0.5,
        hidden: Count = 300,
        dropout: Share = 0.2,
        epochs: Count | None = None,
        batch_size: BatchSize = 256,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
        code: Count | None = None,
        adversary_steps: Count = 3,
        whiten: bool = True,
        noise: NonNegative | None = None,
    ):
        self.lam = lam
        self.hidden = hidden
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device
        self.code = code
        self.adversary_steps = adversary_steps
        self.whiten = whiten
        self.noise = noise

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the autoencoder in turn with its adversary, and return the autoencoder."""
        n_rows, width = x.shape
        a = training.as_tensor(concept_matrix(concept), self.device)
        code_width = self.code or min(max(width // 2, 1), _WIDEST_DEFAULT_CODE)
        noise_std = (width / n_rows) ** 0.5 if self.noise is None else self.noise

        encoder = training.mlp([width, self.hidden, code_width])
        decoder = nn.Linear(code_width, width)
        autoencoder = nn.Sequential(encoder, decoder).to(self.device)
        adversary = nn.Sequential(
            nn.Linear(code_width, self.hidden),
            nn.ReLU(),
            nn.Dropout(self.dropout),
            nn.Linear(self.hidden, a.shape[1]),
        ).to(self.device)
        adversary_optimiser = torch.optim.Adam(
            adversary.parameters(), lr=3 * self.learning_rate, weight_decay=1e-3, fused=True
        )
        concept_loss = nn.CrossEntropyLoss() if concept.kind == "categorical" else nn.MSELoss()

        def batch_loss(rows: Tensor) -> Tensor:
            """Train the adversary on the batch, and then return the autoencoder's loss on it."""
            z = encoder(x[rows] + noise_std * torch.randn_like(x[rows]))
            # If the adversary saw raw codes, the encoder could raise its loss without limit.
            if self.whiten:
                z_scaled = whiten(z, _WHITENING_RIDGE)
            else:
                z_scaled = nn.functional.layer_norm(z, (code_width,))
            for _ in range(self.adversary_steps):
                guesses = adversary(z_scaled.detach())
                training.gradient_step(adversary_optimiser, concept_loss(guesses, a[rows]))

            guesses = adversary(reverse_gradient(z_scaled, self.lam))
            adversary_loss: Tensor = concept_loss(guesses, a[rows])
            collapse = _collapse_penalty(z) if self.whiten else 0
            reconstruction_loss = nn.functional.mse_loss(decoder(z), x[rows])
            return reconstruction_loss + adversary_loss + _COLLAPSE_WEIGHT * collapse

        training.minimise(
            batch_loss,
            torch.optim.Adam(autoencoder.parameters(), self.learning_rate, fused=True),
            rows=n_rows,
            batch_size=self.batch_size,
            steps=self._count_steps(n_rows),
        )
        return autoencoder

    def _count_steps(self, n_rows: int) -> int:
        """Return the number of training steps, of which even a few rows get enough."""
        rows_per_epoch = max(n_rows, _LEAST_STEPS_PER_EPOCH * self.batch_size)
        return training.count_steps(self.epochs, rows_per_epoch, self.batch_size)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        rows_seen = self._count_steps(rows) * self.batch_size
        return rows_seen * (6e-5 + 1e-10 * self.hidden * (width + self.hidden))


def _collapse_penalty(z: Tensor) -> Tensor:
    """Return the squared distance of the codes' covariance from the identity, per column.

    Whitening cannot restore a direction that has almost collapsed, but an attacker can still read
    it.
    """
    code_width = z.shape[1]
    identity = torch.eye(code_width, device=z.device)
    return (torch.cov(z.T) - identity).square().sum() / code_width


def reverse_gradient(z: Tensor, lam: float) -> Tensor:
    """Return z unchanged, but multiply the gradient that flows back through it by −lam."""
    return z.detach() - lam * (z - z.detach())
