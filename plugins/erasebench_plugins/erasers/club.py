"""Erasure with CLUB, a contrastive upper bound on mutual information."""

from typing import ClassVar

from torch import Tensor

from erasebench_plugins.erasers.neural.mutual_information import (
    HIDDEN,
    Estimator,
    InformationEraser,
)
from erasebench_plugins.numerics import training


class ClubEstimator(Estimator):
    """mean_i ln q(y_i | z_i) − mean_ij ln q(y_j | z_i), for a diagonal Gaussian or softmax q."""

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        self.q = training.mlp([z_width, HIDDEN, y_width * (1 if categorical else 2)])

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        outputs: Tensor = self.q(z)
        centred = y - y.mean(dim=0)
        if self.categorical:
            return (outputs.log_softmax(dim=1) * centred).sum(dim=1).mean()
        mean, log_variance = _gaussian(outputs)
        # The mean over j of (y_j − m)² needs only the batch's first two moments.
        mismatched = centred.square().mean(dim=0) + (y.mean(dim=0) - mean).square()
        return ((mismatched - (y - mean).square()) / log_variance.exp()).sum(dim=1).mean() / 2

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """The bound holds for the true conditional, so q is fitted by likelihood."""
        outputs: Tensor = self.q(z)
        if self.categorical:
            return -(outputs.log_softmax(dim=1) * y).sum(dim=1).mean()
        mean, log_variance = _gaussian(outputs)
        return ((y - mean).square() / log_variance.exp() + log_variance).sum(dim=1).mean() / 2


def _gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = outputs.chunk(2, dim=1)
    # Z is a function of X, so without a floor on the variance the estimate has no ceiling.
    return mean, 2 * (raw / 2).tanh()


class CLUB(InformationEraser):
    """Trains a network to keep information about the input, and lose that about the concept.

    Both amounts are estimated by CLUB, which fits a model that predicts one variable from the
    other. That gives an upper bound on mutual information only if the model is right, so erasure is
    not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A). The parameters are those of `mine`. The default weight is
    30, and the learning rate 1e-4.
    """

    name = "club"
    method_family = "mutual information"
    search_space: ClassVar = {
        "weight": (1.0, 300.0, "log"),
        "learning_rate": (3e-5, 2e-3, "log"),
        "layers": (2, 4),
    }
    tradeoff = "weight"
    citation = (
        "Pengyu Cheng, Weituo Hao, Shuyang Dai, Jiachang Liu, Zhe Gan, Lawrence Carin 2020. CLUB: "
        "A Contrastive Log-ratio Upper Bound of Mutual Information. arXiv:2006.12013."
    )
    estimator = ClubEstimator
    default_weight = 30
    default_learning_rate = 1e-4
