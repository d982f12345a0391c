"""FaRM: make every class fill the whole space."""

from typing import ClassVar

from torch import Tensor

import erasebench
from erasebench_plugins.erasers.inputs.quantise import class_codes
from erasebench_plugins.erasers.neural.rate_distortion import EPSILON_SQUARED, by_class, rate
from erasebench_plugins.erasers.neural.rate_eraser import BatchLoss, RateEraser
from erasebench_plugins.types import Array, BatchSize, Bins, Count, Positive, Seed


class FaRM(RateEraser):
    """Fairness-aware rate maximization: a network spreads out the rows of each class.

    Spread is measured by the rate R, the number of bits needed to encode a set of rows. Once every
    class fills the whole space, a row's position says little about its class.

    This is the unconstrained form, an MLP that maximises R(Z) + Σ (nⱼ/n)·R(Zⱼ).

    Args:
        bins: equal parts into which a continuous concept's range is cut.
        layers: linear layers, with ReLUs between.
        epochs: passes over the rows.
        batch_size: rows per step.
        learning_rate: of SGD, at the start.
    """

    name = "farm"
    method_family = "rate-distortion"
    concept_kinds = ("categorical", "continuous")
    shown_as: ClassVar = {"continuous": "FaRM_Q"}
    search_space: ClassVar = {
        "learning_rate": (1e-4, 1e-2, "log"),
        "layers": (2, 5),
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
        epochs: Count = 100,
        batch_size: BatchSize = 200,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.bins = bins
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        return lambda x, z, codes: -objective(z, codes), class_codes(concept, self.bins)[0]


def objective(Z: Tensor, codes: Tensor) -> Tensor:
    def own_rate(rows: Tensor) -> Tensor:
        return rate(rows, rows.shape[1] / (len(rows) * EPSILON_SQUARED))

    return own_rate(Z) + sum(len(rows) / len(Z) * own_rate(rows) for rows in by_class(Z, codes))
