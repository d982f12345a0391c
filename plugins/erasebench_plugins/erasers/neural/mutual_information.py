"""What MINE, InfoNCE, CLUB and KNIFE share: maximise Î(Z; X) − weight·Î(Z; A)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.rate_distortion import on_sphere
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, Positive, Seed

HIDDEN = 256
# The concept's estimator is the eraser's adversary, and must stay ahead of it.
_CONCEPT_STEPS = 8


class Estimator(nn.Module):
    """Estimates I(Z; Y) in nats from a batch. Y is a matrix; one-hot if `categorical`."""

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__()
        self.categorical = categorical

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """What its own training minimises. A lower bound is simply pushed up."""
        return -self.forward(z, y)


class Critic(nn.Module):
    """T(z, y) = f(z)·g(y) for all pairs of a batch, at the cost of one matrix product."""

    def __init__(self, z_width: int, y_width: int):
        super().__init__()
        self.f, self.g = (training.mlp([width, HIDDEN, 64]) for width in (z_width, y_width))

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        scores: Tensor = self.f(z) @ self.g(y).T
        return scores


class InformationEraser(NetworkEraser):
    """Subclasses name the estimator. Each term gets its own, trained in turn with the eraser."""

    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"epochs": 1}
    estimator: type[Estimator]
    default_weight: float
    default_learning_rate = 3e-4

    def __init__(
        self,
        weight: Positive | None = None,
        layers: Count = 3,
        epochs: Count = 100,
        batch_size: BatchSize = 200,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.weight = weight
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        n, d = x.shape
        a = training.as_tensor(concept_matrix(concept), self.device)
        network = training.mlp([d, *[max(d, HIDDEN)] * (self.layers - 1), d]).to(self.device)
        keeps = self.estimator(d, d).to(self.device)
        leaks = self.estimator(d, a.shape[1], concept.kind == "categorical").to(self.device)
        adversary = torch.optim.Adam(leaks.parameters(), 1e-3, fused=True)
        keeper = torch.optim.Adam(keeps.parameters(), 1e-3, fused=True)
        weight = self.weight or self.default_weight
        rate = self.learning_rate or self.default_learning_rate

        def loss(rows: Tensor) -> Tensor:
            z = on_sphere(network(x[rows]))
            training.descend(keeper, keeps.loss(z.detach(), x[rows]))
            for _ in range(_CONCEPT_STEPS):
                training.descend(adversary, leaks.loss(z.detach(), a[rows]))
            # No information is below 0. Pushing the estimate there would only fool the estimator.
            leak: Tensor = leaks(z, a[rows]).clamp_min(0)
            kept: Tensor = keeps(z, x[rows])
            return weight * leak - kept

        training.minimise(
            loss,
            torch.optim.Adam(network.parameters(), rate, fused=True),
            rows=n,
            batch_size=self.batch_size,
            epochs=self.epochs,
        )
        return network

    def expected_seconds(self, rows: int, width: int) -> float:
        return (
            self.epochs * training.steps_per_epoch(rows, self.batch_size) * (0.018 + 6e-5 * width)
        )
