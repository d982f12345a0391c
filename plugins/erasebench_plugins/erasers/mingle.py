"""Mingle: narrow the rows, and move each one in among the other classes.

The method is the maintainers' own. Its steps are in `mingle_steps/`.
"""

from typing import ClassVar, Self

import numpy as np
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.erasers.certified_steps.rows import MOST_ROWS, rows_to_fit, run_in_float64
from erasebench_plugins.erasers.mingle_steps.decoder import Decoder
from erasebench_plugins.erasers.mingle_steps.flow import fit_flow
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, Count, Seed


class Mingle(erasebench.Eraser):
    """Narrows the rows, and moves each one in among the other classes, until little leaks.

    Rounds of small moves even out the classes' clusters, covariances and means. A row moves as far
    as its predicted concept says. The result is mapped back to the input's space.

    Args:
        width: the most principal axes to keep. More keep more neighbours, and leak more.
        rounds: the number of rounds of moves.
        steps: the most training steps of the networks that predict the concept.

    Attributes:
        map_: the fitted map.
    """

    name = "mingle"
    revision = 2
    method_family = "transport"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    citation = "{The erasebench maintainers} 2027. The eraser mingle. erasebench, docs/mingle.md."
    check_parameters: ClassVar = {"rounds": 2, "steps": 50}
    search_space: ClassVar = {"width": (2, 128, "log"), "rounds": (8, 48, "log")}
    tradeoff = "width"

    def __init__(
        self, width: Count = 32, rounds: Count = 30, steps: Count = 1500, random_state: Seed = None
    ):
        self.width = width
        self.rounds = rounds
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Fit the moves, and then the way back to the input's space."""
        rng = np.random.default_rng(self.random_state)
        X, _, labellings = rows_to_fit(self.name, X, None, concept, rng)
        flow, points = fit_flow(
            X,
            labellings,
            width=self.width,
            rounds=self.rounds,
            steps=self.steps,
            seed=self.random_state,
        )
        decoder = Decoder(points.numpy(), X, indicators(labellings))
        self.map_ = training.frozen_copy(nn.Sequential(flow, decoder))
        return self

    def transform(self, X: Array) -> Array:
        """Return the moved rows."""
        return run_in_float64(self.map_, X)

    def to_torch(self) -> nn.Module:
        """Return the fitted map."""
        if not hasattr(self, "map_"):
            return super().to_torch()  # This raises an error that gives the reason.
        return training.frozen_copy(self.map_)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 2 + min(rows, MOST_ROWS) * (3e-7 * width + 1e-7 * self.rounds * (60 + self.width))
