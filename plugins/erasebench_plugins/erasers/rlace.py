"""RLACE: find the subspace to remove by playing a game against a linear classifier."""

from typing import Self

import numpy as np

import erasebench
from erasebench_plugins.common import linear_game
from erasebench_plugins.common.projection import project_out
from erasebench_plugins.common.types import Array, BatchSize, Count, Positive, Seed, Share


class RLACE(erasebench.Eraser):
    """Relaxed linear adversarial concept erasure: an orthogonal projection from a minimax game.

    Args:
        rank: directions to remove. The default is one fewer than the classes.
        steps: the most steps that each player takes.
        batch_size: rows per step.
        learning_rate: of both players, at the start.
        tolerance: stop when a fresh classifier is this close to the majority rate.
    """

    name = "rlace"
    concept_kinds = ("categorical",)
    citation = "Ravfogel, Twiton, Goldberg, Cotterell 2022. arXiv:2201.12091."

    def __init__(
        self,
        rank: Count | None = None,
        steps: Count = 20_000,
        batch_size: BatchSize = 128,
        learning_rate: Positive = 0.01,
        tolerance: Share = 0.0015,
        random_state: Seed = None,
    ):
        self.rank = rank
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.tolerance = tolerance
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.basis_ = linear_game.play(
            X,
            concept.values,
            rank=self.rank,
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            tolerance=self.tolerance,
            rng=np.random.default_rng(self.random_state),
        )
        return self

    def transform(self, X: Array) -> Array:
        return project_out(X, self.basis_)

    def expected_seconds(self, rows: int, width: int) -> float:
        return self.steps * (2.5e-4 + 5e-7 * width)
