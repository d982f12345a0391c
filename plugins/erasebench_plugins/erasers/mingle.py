"""Mingle: move each row in among the other classes, and blur it with keyed noise.

The method is the maintainers' own. Its steps are in `mingle_steps/`.
"""

import secrets
from typing import ClassVar, Self

import numpy as np
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.erasers.certified_steps.rows import MOST_ROWS, rows_to_fit, run_in_float64
from erasebench_plugins.erasers.mingle_steps.blur import BlurredFlow
from erasebench_plugins.erasers.mingle_steps.flow import fit_flow
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, Count, Seed, Share


class Mingle(erasebench.Eraser):
    """Moves each row in among the other classes, and blurs it, so that little leakage is left.

    Rounds of small moves even out the classes' clusters, covariances and means. A row moves as far
    as its predicted concept says, and then gets keyed noise. The output is mapped back to the
    input's space.

    Args:
        noise: the share of a moved row's variance that is noise. Equal rows get equal noise.
        rounds: the number of rounds of moves.
        steps: the most training steps of the networks that predict the concept.

    Attributes:
        map_: the fitted map.
    """

    name = "mingle"
    method_family = "transport"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    citation = "Written by the maintainers of erasebench. See docs/mingle.md."
    check_parameters: ClassVar = {"rounds": 2, "steps": 50}
    search_space: ClassVar = {"noise": (0.01, 0.9, "log"), "rounds": (4, 32, "log")}
    tradeoff = "noise"

    def __init__(
        self,
        noise: Share = 0.15,
        rounds: Count = 14,
        steps: Count = 1500,
        random_state: Seed = None,
    ):
        self.noise = noise
        self.rounds = rounds
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Fit the moves, and then the way back from their noisy output."""
        rng = np.random.default_rng(self.random_state)
        X, _, labellings = rows_to_fit(self.name, X, None, concept, rng)
        fitted = fit_flow(
            X, labellings, rounds=self.rounds, steps=self.steps, seed=self.random_state
        )
        seed = secrets.randbits(128) if self.random_state is None else int(self.random_state)
        salt = f"{seed} {self.name} {self.noise} {self.rounds} {self.steps}"
        self.map_ = BlurredFlow(fitted, X, indicators(labellings), self.noise, salt)
        self.map_.eval().requires_grad_(False)
        return self

    def transform(self, X: Array) -> Array:
        """Return the moved and blurred rows."""
        return run_in_float64(self.map_, X)

    def to_torch(self) -> nn.Module:
        """Return the fitted map. Its gradient treats the noise as a constant."""
        if not hasattr(self, "map_"):
            return super().to_torch()  # This raises an error that gives the reason.
        return training.frozen_copy(nn.Sequential(self.map_))

    def caveats(self) -> list[str]:
        """Say what the noise does not protect against."""
        return self.map_.noise.caveats() if self.noise else []

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 2 + min(rows, MOST_ROWS) * (3e-7 * width + 3e-5 * self.rounds)
