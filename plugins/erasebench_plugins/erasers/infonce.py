"""Erasure with InfoNCE, the contrastive lower bound on mutual information.

I(Z; Y) is the mutual information between the eraser's output Z and Y, which is the eraser's input
in one estimator and the concept in another.
"""

import math
from typing import ClassVar

from torch import Tensor

from erasebench_plugins.erasers.neural.mutual_information import (
    Critic,
    Estimator,
    InformationEraser,
)


class InfoNCEEstimator(Estimator):
    """The estimate mean_i [T(z_i, y_i) − ln mean_j exp T(z_j, y_i)].

    The critic T is a network that scores pairs. The estimate is at most ln(batch size).
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        self.critic = Critic(z_width, y_width, categorical)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Estimate I(Z; Y) in nats from a batch of paired rows."""
        scores, is_own = self.critic(z, y)
        own_log_shares: Tensor = (scores.log_softmax(dim=0) * is_own).sum(dim=1)
        return own_log_shares.mean() + math.log(len(z))


class InfoNCE(InformationEraser):
    """Trains a network against InfoNCE, a contrastive estimate of mutual information.

    The network is to keep information about the input, and lose that about the concept. InfoNCE
    estimates both amounts by a critic that must pick the matching pair out of a batch. That is only
    a lower bound on mutual information, so erasure is not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A), where X is the input, Z the output and A the concept. The
    parameters are those of `mine`. The default weight is 10.
    """

    name = "infonce"
    method_family = "mutual information"
    search_space: ClassVar = {
        "weight": (0.1, 100.0, "log"),
        "learning_rate": (3e-5, 2e-3, "log"),
        "layers": (2, 4),
    }
    tradeoff = "weight"
    citation = (
        "Aaron {van den Oord}, Yazhe Li, Oriol Vinyals 2018. Representation Learning with "
        "Contrastive Predictive Coding. arXiv:1807.03748."
    )
    estimator = InfoNCEEstimator
    default_weight = 10
