"""Erasure with KNIFE, which estimates mutual information as a difference of entropies.

I(Z; Y) is the mutual information between the eraser's output Z and Y, which is the eraser's input
in one estimator and the concept in another.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.neural.mutual_information import (
    HIDDEN_WIDTH,
    Estimator,
    InformationEraser,
)
from erasebench_plugins.numerics import training

# The number of Gaussians in a mixture.
_COMPONENTS = 4


class KnifeEstimator(Estimator):
    """The estimate mean [ln q(y | z) − ln q(y)], from two learnt densities of y.

    Each density is a softmax for classes, and otherwise a mixture of Gaussians with diagonal
    covariances. A network computes the parameters of q(y | z). The parameters of q(y) are learnt
    directly.
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        # A Gaussian has a logit for its weight, and a mean and a log-variance for each column.
        n_parameters = y_width if categorical else _COMPONENTS * (1 + 2 * y_width)
        self.conditional = training.mlp([z_width, HIDDEN_WIDTH, n_parameters])
        self.marginal = nn.Parameter(0.1 * torch.randn(1, n_parameters))

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Estimate I(Z; Y) in nats from a batch of paired rows."""
        return self._log_likelihood(self.conditional(z), y) - self._log_likelihood(self.marginal, y)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Return the sum of the negative log-likelihoods of both densities."""
        conditional = self._log_likelihood(self.conditional(z), y)
        marginal = self._log_likelihood(self.marginal, y)
        return -conditional - marginal

    def _log_likelihood(self, parameters: Tensor, y: Tensor) -> Tensor:
        """Return the mean log-density of the rows of y.

        `parameters` describes a density for each row of y, or has one row whose density they all
        share.
        """
        if self.categorical:
            return (parameters.log_softmax(dim=1) * y).sum(dim=1).mean()
        y_width = y.shape[1]
        components = parameters.unflatten(1, (_COMPONENTS, -1))  # type: ignore[no-untyped-call]
        logits, means, raw_log_variances = components.split([1, y_width, y_width], dim=2)
        # Without this bound, a component could collapse on a single row.
        log_variances = 4 * (raw_log_variances / 4).tanh()
        squared_errors = (y[:, None] - means).square() * (-log_variances).exp()
        log_densities = -(squared_errors + log_variances + math.log(2 * math.pi)).sum(dim=2) / 2
        log_weights = logits[..., 0].log_softmax(dim=1)
        log_mixture: Tensor = (log_weights + log_densities).logsumexp(dim=1)
        return log_mixture.mean()


class KNIFE(InformationEraser):
    """Trains a network against KNIFE, an estimate of mutual information by learnt densities.

    The network is to keep information about the input, and lose that about the concept. KNIFE
    estimates both amounts as the difference between two entropies. The estimate is no bound, so
    erasure is not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A), where X is the input, Z the output and A the concept. The
    parameters are those of `mine`. The default weight is 100.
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
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return (1 + width / 1000) * super().expected_seconds(rows, width)
