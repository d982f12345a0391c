"""Adversarial training: an encoder that climbs the loss of a predictor of the concept."""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, NonNegative, Positive, Seed, Share


class Adversarial(NetworkEraser):
    """An autoencoder whose code also feeds an adversary, through a layer that reverses gradients.

    Args:
        lam: λ. The encoder gets −λ times the adversary's gradient.
        hidden: the width of the hidden layers, and of the output.
        dropout: in the adversary.
        epochs: passes over the rows.
        batch_size: rows per step.
        learning_rate: of Adam, at the start.
    """

    name = "adversarial"
    method_family = "adversarial"
    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"epochs": 2, "hidden": 16}
    search_space: ClassVar = {
        "lam": (0.01, 10.0, "log"),
        "learning_rate": (1e-4, 5e-3, "log"),
        "dropout": (0.0, 0.5),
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
        lam: NonNegative = 1.0,
        hidden: Count = 300,
        dropout: Share = 0.2,
        epochs: Count = 100,
        batch_size: BatchSize = 128,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.lam = lam
        self.hidden = hidden
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        (n, d), h = x.shape, self.hidden
        a = training.as_tensor(concept_matrix(concept), self.device)
        # With no bound on its output, the encoder could raise the adversary's loss without end.
        encoder = training.mlp([d, h, h]).append(nn.LayerNorm(h, elementwise_affine=False))
        decoder = nn.Linear(h, d)
        adversary = training.mlp([h, h, a.shape[1]]).insert(2, nn.Dropout(self.dropout))
        networks = nn.ModuleList([encoder, decoder, adversary]).to(self.device)
        concept_loss = nn.CrossEntropyLoss() if concept.kind == "categorical" else nn.MSELoss()

        def loss(rows: Tensor) -> Tensor:
            z = encoder(x[rows])
            guessing: Tensor = concept_loss(adversary(reverse_gradient(z, self.lam)), a[rows])
            return nn.functional.mse_loss(decoder(z), x[rows]) + guessing

        optimiser = torch.optim.Adam(networks.parameters(), self.learning_rate, fused=True)
        training.minimise(loss, optimiser, rows=n, batch_size=self.batch_size, epochs=self.epochs)
        return encoder

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.epochs * rows * (3e-5 + 1e-10 * self.hidden * (width + self.hidden))


def reverse_gradient(z: Tensor, lam: float) -> Tensor:
    """z itself, with its gradient multiplied by −λ."""
    return z.detach() - lam * (z - z.detach())
