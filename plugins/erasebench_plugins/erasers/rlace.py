"""RLACE: find the subspace to remove by playing a game against a linear classifier."""

from typing import ClassVar

import numpy as np

from erasebench_plugins.erasers.linear import linear_game
from erasebench_plugins.erasers.linear.projection import ProjectionEraser
from erasebench_plugins.types import Array, BatchSize, Bins, Count, Positive, Seed, Share


class RLACE(ProjectionEraser):
    """Relaxed linear adversarial concept erasure: an orthogonal projection from a minimax game.

    Args:
        rank: directions to remove. The default is one fewer than the classes.
        steps: the most steps that each player takes.
        batch_size: rows per step.
        learning_rate: of both players, at the start.
        tolerance: stop when a fresh classifier is this close to the majority rate.
        bins: equal parts into which each dimension of a continuous or vector concept is cut.
    """

    name = "rlace"
    method_family = "linear"
    check_parameters: ClassVar = {"steps": 3}
    shown_as: ClassVar = {"continuous": "RLACE_Q", "vector": "RLACE_Q"}
    search_space: ClassVar = {"rank": (1, 32, "log"), "learning_rate": (1e-3, 0.1, "log")}
    tradeoff = "rank"
    citation = (
        "Shauli Ravfogel, Michael Twiton, Yoav Goldberg, Ryan Cotterell 2022. Linear Adversarial "
        "Concept Erasure. arXiv:2201.12091."
    )

    def __init__(
        self,
        rank: Count | None = None,
        steps: Count = 20_000,
        batch_size: BatchSize = 128,
        learning_rate: Positive = 0.01,
        tolerance: Share = 0.0015,
        bins: Bins = 10,
        random_state: Seed = None,
    ):
        self.rank = rank
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.tolerance = tolerance
        self.bins = bins
        self.random_state = random_state

    def _subspace(self, X: Array, codes: Array, dimensions: int) -> Array:
        return linear_game.play(
            X,
            codes,
            rank=self.rank,
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            tolerance=self.tolerance,
            rng=np.random.default_rng(self.random_state),
        )

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.steps * (2.5e-4 + 5e-7 * width)
