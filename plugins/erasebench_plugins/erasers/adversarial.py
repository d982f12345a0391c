"""Adversarial training: an encoder that climbs the loss of a predictor of the concept."""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, NonNegative, Positive, Seed, Share

_WIDEST_CODE, _FEWEST_STEPS = 64, 6


class Adversarial(NetworkEraser):
    """Trains an autoencoder to fool a classifier that tries to read the concept from its code.

    The classifier's gradient is reversed before it reaches the encoder, so the encoder learns to
    hide what the classifier finds. The output is the autoencoder's reconstruction of the row.

    Elazar and Goldberg's settings, for a text encoder, are
    `lam=1,code=300,adversary_steps=1,whiten=false,noise=0,batch_size=32`.

    Args:
        lam: λ. The encoder gets −λ times the adversary's gradient.
        hidden: the width of the hidden layers.
        dropout: in the adversary.
        epochs: passes over the rows. With few rows, each counts as six steps.
        batch_size: rows per step.
        learning_rate: of Adam, at the start. The adversary's is three times as high, and stays so.
        code: its width. The default is half the input's, up to 64.
        adversary_steps: to each one of the encoder. With one, the encoder outruns the adversary.
        whiten: the adversary sees each batch's codes whitened, so shrinking a direction hides
            nothing.
        noise: added to the scaled inputs in training, so that the encoder cannot learn its rows by
            heart. The default is the root of the columns per row.
    """

    name = "adversarial"
    revision = 2
    method_family = "adversarial"
    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"epochs": 2, "hidden": 16}
    search_space: ClassVar = {
        "lam": (0.01, 10.0, "log"),
        "learning_rate": (1e-4, 5e-3, "log"),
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
        epochs: Count = 100,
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
        (n, d), h = x.shape, self.hidden
        a = training.as_tensor(concept_matrix(concept), self.device)
        code = self.code or min(max(d // 2, 1), _WIDEST_CODE)
        encoder, decoder = training.mlp([d, h, code]), nn.Linear(code, d)
        autoencoder = nn.Sequential(encoder, decoder).to(self.device)
        adversary = training.mlp([code, h, a.shape[1]]).insert(2, nn.Dropout(self.dropout))
        pursuit = torch.optim.Adam(
            adversary.to(self.device).parameters(),
            3 * self.learning_rate,
            weight_decay=1e-3,
            fused=True,
        )
        concept_loss = nn.CrossEntropyLoss() if concept.kind == "categorical" else nn.MSELoss()

        identity = torch.eye(code, device=self.device)
        noise = (d / n) ** 0.5 if self.noise is None else self.noise

        def loss(rows: Tensor) -> Tensor:
            z = encoder(x[rows] + noise * torch.randn_like(x[rows]))
            # With no bound on what it sees, the encoder could raise the adversary's loss forever.
            seen = whitened(z) if self.whiten else nn.functional.layer_norm(z, (code,))
            for _ in range(self.adversary_steps):
                training.descend(pursuit, concept_loss(adversary(seen.detach()), a[rows]))
            guessing: Tensor = concept_loss(adversary(reverse_gradient(seen, self.lam)), a[rows])
            # A direction that has collapsed is beyond the whitening, and not beyond a probe.
            collapse = (torch.cov(z.T) - identity).square().sum() / code if self.whiten else 0
            return nn.functional.mse_loss(decoder(z), x[rows]) + guessing + 0.1 * collapse

        optimiser = torch.optim.Adam(autoencoder.parameters(), self.learning_rate, fused=True)
        steps = self.epochs * max(training.steps_per_epoch(n, self.batch_size), _FEWEST_STEPS)
        training.minimise(loss, optimiser, rows=n, batch_size=self.batch_size, steps=steps)
        return autoencoder

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.epochs * max(rows, 1500) * (6e-5 + 1e-10 * self.hidden * (width + self.hidden))


def whitened(z: Tensor) -> Tensor:
    centred = z - z.mean(dim=0)
    covariance = centred.T @ centred / len(z)
    floor = 1e-5 * covariance.trace().detach() + 1e-12
    root = torch.linalg.cholesky(covariance + floor * torch.eye(z.shape[1], device=z.device))
    white: Tensor = torch.linalg.solve_triangular(root, centred.T, upper=False).T
    return white


def reverse_gradient(z: Tensor, lam: float) -> Tensor:
    """z itself, with its gradient multiplied by −λ."""
    return z.detach() - lam * (z - z.detach())
