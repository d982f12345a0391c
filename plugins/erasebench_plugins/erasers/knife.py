"""Erasure with KNIFE, which estimates mutual information as a difference of entropies."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.neural.mutual_information import (
    HIDDEN,
    Estimator,
    InformationEraser,
)
from erasebench_plugins.numerics import training

_COMPONENTS = 4


class KnifeEstimator(Estimator):
    """mean [ln q(y | z) − ln q(y)], for mixtures of diagonal Gaussians, or softmaxes."""

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        size = y_width if categorical else _COMPONENTS * (1 + 2 * y_width)
        self.conditional = training.mlp([z_width, HIDDEN, size])
        self.marginal = nn.Parameter(0.1 * torch.randn(1, size))

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        return self._likelihood(self.conditional(z), y) - self._likelihood(self.marginal, y)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return -self._likelihood(self.conditional(z), y) - self._likelihood(self.marginal, y)

    def _likelihood(self, parameters: Tensor, y: Tensor) -> Tensor:
        """The mean log-density of the rows of y."""
        if self.categorical:
            return (parameters.log_softmax(dim=1) * y).sum(dim=1).mean()
        components = parameters.unflatten(1, (_COMPONENTS, -1))  # type: ignore[no-untyped-call]
        logits, means, raw = components.split([1, y.shape[1], y.shape[1]], dim=2)
        log_variances = 4 * (raw / 4).tanh()  # Or a component could collapse on one row.
        squares = (y[:, None] - means).square() * (-log_variances).exp()
        densities = -(squares + log_variances + math.log(2 * math.pi)).sum(dim=2) / 2
        mixture: Tensor = (logits[..., 0].log_softmax(dim=1) + densities).logsumexp(dim=1)
        return mixture.mean()


class KNIFE(InformationEraser):
    """Trains a network to keep information about the input, and lose that about the concept.

    Both amounts are estimated by KNIFE, as the difference between two entropies of learnt
    densities. The estimate is no bound, so erasure is not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A). The parameters are those of `mine`. The default weight is
    100.
    """

    name = "knife"
    method_family = "mutual information"
    search_space: ClassVar = {
        "weight": (1.0, 1000.0, "log"),
        "learning_rate": (3e-5, 2e-3, "log"),
        "layers": (2, 4),
    }
    tradeoff = "weight"
    citation = (
        "Georg Pichler, Pierre Colombo, Malik Boudiaf, Günther Koliander, Pablo Piantanida 2022. "
        "A Differential Entropy Estimator for Training Neural Networks. arXiv:2202.06618."
    )
    estimator = KnifeEstimator
    default_weight = 100

    def expected_seconds(self, rows: int, width: int) -> float:
        return (1 + width / 1000) * super().expected_seconds(rows, width)
