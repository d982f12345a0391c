"""Erasure with CLUB, a contrastive upper bound on mutual information.

I(Z; Y) is the mutual information between the eraser's output Z and Y, which is the eraser's input
in one estimator and the concept in another.
"""

from typing import ClassVar

from torch import Tensor

from erasebench_plugins.erasers.neural.mutual_information import (
    HIDDEN_WIDTH,
    Estimator,
    InformationEraser,
)
from erasebench_plugins.numerics import training


class ClubEstimator(Estimator):
    """The estimate mean_i ln q(y_i | z_i) − mean_ij ln q(y_j | z_i).

    q is a network that predicts y from z: by a softmax for classes, and otherwise by a Gaussian
    with a diagonal covariance. The estimate says how much likelier q finds a row's own y than the y
    of a random row of the batch.
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__(z_width, y_width, categorical)
        # Each column of y gets a logit, or else a mean and a log-variance.
        n_outputs = y_width if categorical else 2 * y_width
        self.q = training.mlp([z_width, HIDDEN_WIDTH, n_outputs])

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Estimate I(Z; Y) in nats from a batch of paired rows."""
        outputs: Tensor = self.q(z)
        centred_y = y - y.mean(dim=0)
        if self.categorical:
            return (outputs.log_softmax(dim=1) * centred_y).sum(dim=1).mean()
        mean, log_variance = _mean_and_log_variance(outputs)
        # The mean over all j of (y_j − mean_i)² needs only the batch's first two moments.
        error_of_any_y = centred_y.square().mean(dim=0) + (y.mean(dim=0) - mean).square()
        error_of_own_y = (y - mean).square()
        return ((error_of_any_y - error_of_own_y) / log_variance.exp()).sum(dim=1).mean() / 2

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Return q's negative log-likelihood: the bound needs q to be the true conditional."""
        outputs: Tensor = self.q(z)
        if self.categorical:
            return -(outputs.log_softmax(dim=1) * y).sum(dim=1).mean()
        mean, log_variance = _mean_and_log_variance(outputs)
        return ((y - mean).square() / log_variance.exp() + log_variance).sum(dim=1).mean() / 2


def _mean_and_log_variance(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Split q's outputs into a Gaussian's mean and its log-variance, which is kept within ±2.

    Z is a function of the input, so without a lower bound on the variance, the estimate of their
    mutual information could grow without limit.
    """
    mean, raw_log_variance = outputs.chunk(2, dim=1)
    return mean, 2 * (raw_log_variance / 2).tanh()


class CLUB(InformationEraser):
    """Trains a network against CLUB, an estimate of mutual information by a predictive model.

    The network is to keep information about the input, and lose that about the concept. CLUB
    estimates both amounts by fitting a model that predicts one variable from the other. That gives
    an upper bound on mutual information only if the model is right, so erasure is not guaranteed.

    It maximises I(Z; X) − weight·I(Z; A), where X is the input, Z the output and A the concept. The
    parameters are those of `mine`. The default weight is 30, and the learning rate 1e-4.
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
