"""FaRM: train a network to spread the rows of every class over the whole space.

The *coding rate* R(Z) measures the volume that the rows of Z fill. ε² is the distortion that their
encoding may have.
"""

from typing import ClassVar

from torch import Tensor

import erasebench
from erasebench_plugins.erasers.inputs.quantise import class_codes
from erasebench_plugins.erasers.neural.rate_distortion import EPSILON_SQUARED, rate, split_by_class
from erasebench_plugins.erasers.neural.rate_eraser import BatchLoss, RateEraser
from erasebench_plugins.types import Array, BatchSize, Bins, Count, Positive, Seed


class FaRM(RateEraser):
    """Fairness-aware rate maximization: a network spreads out the rows of each class.

    Spread is measured by the rate R, the number of bits needed to encode a set of rows. Once every
    class fills the whole space, a row's position says little about its class.

    This is the paper's unconstrained form, which uses no task labels: an MLP that maximises
    R(Z) + Σ (nⱼ/n)·R(Zⱼ). Of the n rows of the output Z, Zⱼ holds the nⱼ rows of class j.

    Args:
        bins: the number of equal parts into which a continuous concept's range is cut.
        layers: the number of linear layers, with ReLUs between them.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step.
        learning_rate: SGD's learning rate at the start.
        decay: whether the learning rate falls to 0 along a cosine. The authors' is constant.
        rescale: whether the input is centred and scaled, and the output given the input's spread.
            The authors do neither, so the unit of their data matters.
    """

    name = "farm"
    method_family = "rate-distortion"
    concept_kinds = ("categorical", "continuous")
    #: Its name in tables for these kinds of concept. Q is for quantised: cut into bins.
    shown_as: ClassVar = {"continuous": "FaRM_Q"}
    search_space: ClassVar = {
        "learning_rate": (2e-5, 1e-2, "log"),
        "layers": (2, 8),
        "batch_size": (100, 1024, "log"),
    }
    citation = (
        "Somnath {Basu Roy Chowdhury}, Snigdha Chaturvedi 2022. Learning Fair Representations via "
        "Rate-Distortion Maximization. arXiv:2202.00035."
    )

    def __init__(
        self,
        bins: Bins = 10,
        layers: Count = 4,
        epochs: Count | None = None,
        batch_size: BatchSize = 200,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
        decay: bool = True,
        rescale: bool = True,
    ):
        self.bins = bins
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device
        self.decay = decay
        self.rescale = rescale

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """Return minus FaRM's objective as the loss, and each train row's class or bin."""
        [codes] = class_codes(concept, self.bins)  # A class or a number has only one dimension.
        return _loss, codes


def _loss(x: Tensor, z: Tensor, codes: Tensor) -> Tensor:
    """Return minus the objective of a batch's outputs z. No term of it reads the inputs x."""
    return -objective(z, codes)


def objective(Z: Tensor, codes: Tensor) -> Tensor:
    """Return the rate of all rows of Z, plus the classes' rates weighted by their shares."""
    total_rate = _coding_rate(Z)
    class_rates = [len(rows) / len(Z) * _coding_rate(rows) for rows in split_by_class(Z, codes)]
    return total_rate + sum(class_rates)


def _coding_rate(Z: Tensor) -> Tensor:
    """Return R(Z) = ½ ln det(I + d/(nε²)·ZZᵀ) in nats, for n rows of d columns."""
    n, d = Z.shape
    return rate(Z, d / (n * EPSILON_SQUARED))
