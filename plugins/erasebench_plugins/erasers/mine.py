"""Erasure with MINE, the Donsker-Varadhan lower bound on mutual information.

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


class MineEstimator(Estimator):
    """The estimate mean_i T(z_i, y_i) − ln mean_ij exp T(z_i, y_j), over all pairs with j ≠ i.

    The critic T is a network that scores pairs.
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        self.critic = Critic(z_width, y_width, categorical)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Estimate I(Z; Y) in nats from a batch of paired rows."""
        scores, is_own = self.critic(z, y)
        n = len(z)
        # For each row and candidate, how many of the other rows have that candidate.
        pair_counts = is_own.sum(dim=0) - is_own
        mismatched = (scores + pair_counts.log()).logsumexp(dim=(0, 1))
        estimate: Tensor = (scores * is_own).sum() / n - mismatched + math.log(n * (n - 1))
        return estimate


class MINE(InformationEraser):
    """Trains a network against MINE, an estimate of mutual information by a neural critic.

    The network is to keep information about the input, and lose that about the concept. MINE
    estimates both amounts by a critic that tells matching pairs from mismatched ones. That is only
    a lower bound on mutual information, so erasure is not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A), where X is the input, Z the output and A the concept.

    Args:
        weight: the weight of the concept's term. The default is 10; the KRaM paper has 1.
        layers: the number of linear layers, with ReLUs between them.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step.
        learning_rate: the eraser's learning rate at the start, with Adam. The default is 3e-4.
    """

    name = "mine"
    method_family = "mutual information"
    search_space: ClassVar = {
        "weight": (0.1, 100.0, "log"),
        "learning_rate": (3e-5, 2e-3, "log"),
        "layers": (2, 4),
    }
    tradeoff = "weight"
    citation = (
        "Mohamed Ishmael Belghazi, Aristide Baratin, Sai Rajeshwar, Sherjil Ozair, Yoshua Bengio, "
        "Aaron Courville, Devon Hjelm 2018. Mutual Information Neural Estimation. "
        "arXiv:1801.04062."
    )
    estimator = MineEstimator
    default_weight = 10
