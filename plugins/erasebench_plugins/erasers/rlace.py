"""RLACE: find the subspace to remove by playing a game against a linear classifier."""

from typing import ClassVar

import numpy as np

from erasebench_plugins.erasers.linear import linear_game
from erasebench_plugins.erasers.linear.projection_eraser import ProjectionEraser
from erasebench_plugins.types import (
    Array,
    BatchSize,
    Bins,
    Count,
    NonNegative,
    Positive,
    Seed,
    Share,
)


class RLACE(ProjectionEraser):
    """Relaxed linear adversarial concept erasure: finds the few directions that matter most.

    A projection and a linear classifier play a game, until no such classifier can read the concept.
    It removes far fewer directions than INLP, and leaves what only non-linear models can read.

    Args:
        rank: the number of directions to remove. The default is one fewer than the classes.
        steps: the most steps that each player takes.
        batch_size: rows per step. With all rows, the game ends closer to its equilibrium.
        learning_rate: both players' step size at the start.
        tolerance: stop when a newly trained classifier is this close to the majority rate.
        bins: the number of equal parts into which each dimension of a continuous or vector concept
            is cut.
        weight_decay: the penalty on the classifier's weights. It damps the game's oscillation.
    """

    name = "rlace"
    revision = 3
    method_family = "linear"
    check_parameters: ClassVar = {"steps": 3, "batch_size": 32}
    #: Its name in tables for these kinds of concept. Q is for quantised: cut into bins.
    shown_as: ClassVar = {"continuous": "RLACE_Q", "vector": "RLACE_Q"}
    search_space: ClassVar = {
        "rank": (1, 32, "log"),
        "learning_rate": (1e-3, 0.6, "log"),
        "weight_decay": (1e-4, 1.0, "log"),
    }
    tradeoff = "rank"
    #: Whether the projection starts within the span of the rows, or else in any direction.
    _start_from_data = True
    citation = (
        "Shauli Ravfogel, Michael Twiton, Yoav Goldberg, Ryan Cotterell 2022. Linear Adversarial "
        "Concept Erasure. arXiv:2201.12091."
    )

    def __init__(
        self,
        rank: Count | None = None,
        steps: Count = 2000,
        batch_size: BatchSize = 16_384,
        learning_rate: Positive = 0.3,
        tolerance: Share = 0.0015,
        bins: Bins = 10,
        random_state: Seed = None,
        weight_decay: NonNegative = 0.3,
    ):
        self.rank = rank
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.tolerance = tolerance
        self.bins = bins
        self.random_state = random_state
        self.weight_decay = weight_decay

    def _find_subspace(self, X: Array, codes: Array, n_concept_dimensions: int) -> Array:
        """Play the game, and return an orthonormal basis of the directions to remove.

        `codes` has each row's class, or its bin in one dimension of a numeric concept.
        """
        return linear_game.play(
            X,
            codes,
            rank=self.rank,
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            tolerance=self.tolerance,
            start_from_data=self._start_from_data,
            rng=np.random.default_rng(self.random_state),
        )

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return min(self.steps, 500) * (2.5e-4 + 4e-9 * min(rows, self.batch_size) * width)


class StochasticRLACE(RLACE):
    """RLACE as its authors play it: from a random start, in many steps on small batches.

    A projection and a linear classifier play a game, until no such classifier can read the concept.
    This form is slower than `rlace`, and fills the paper's tables.

    It has the parameters of `rlace`.
    """

    name = "rlace-sgd"
    revision = 2
    _start_from_data = False
    #: Its name in tables for these kinds of concept. Q is for quantised: cut into bins.
    shown_as: ClassVar = {"continuous": "RLACE_Q (SGD)", "vector": "RLACE_Q (SGD)"}

    def __init__(
        self,
        rank: Count | None = None,
        steps: Count = 20_000,
        batch_size: BatchSize = 128,
        learning_rate: Positive = 0.01,
        tolerance: Share = 0.0015,
        bins: Bins = 10,
        random_state: Seed = None,
        weight_decay: NonNegative = 1e-4,
    ):
        super().__init__(
            rank=rank,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            tolerance=tolerance,
            bins=bins,
            random_state=random_state,
            weight_decay=weight_decay,
        )

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return self.steps * (2.5e-4 + 5e-7 * width)
