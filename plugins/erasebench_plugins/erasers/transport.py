"""Transport: move each row to where rows of every concept value lie."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.erasers.neural.layers import Rescale
from erasebench_plugins.erasers.transport_steps.recipes import Builder, choose_recipe
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, Count, Fraction, Seed


class Transport(erasebench.Eraser):
    """Guesses a row's concept, and moves it from that concept's distribution to the common one.

    It tries several maps on a part of the training rows, and fits the best on all of them. The
    output has its own axes, fewer than the input, and all its rows are equally long.

    Args:
        strength: the share of the concept that it aims to remove. The higher it is, the more
            neighbours it gives up for that. It is no guarantee.
        steps: of training, for the maps that start with a network.
    """

    name = "transport"
    method_family = "transport"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True
    stores_rows = True
    citation = "Written by the maintainers of erasebench. See docs/transport.md."
    check_parameters: ClassVar = {"steps": 5}
    search_space: ClassVar = {"strength": (0.4, 1.0)}
    tradeoff = "strength"

    def __init__(
        self,
        strength: Fraction = 0.8,
        steps: Count = 300,
        random_state: Seed = None,
    ):
        self.strength = strength
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.mean_, self.scale_ = centre_and_scale(X)
        x = self._standardised(X)
        with training.seeded(self.random_state, "cpu"):
            recipe = choose_recipe(x, concept, self.strength, self.steps)
            self.map_ = Builder(x, concept, self.steps).build(recipe)
        self.recipe_ = recipe._asdict()
        self.length_ = self.scale_ * X.shape[1] ** 0.5
        return self

    def transform(self, X: Array) -> Array:
        with torch.no_grad():
            return np.asarray(self.map_(self._standardised(X)).numpy() * self.length_, X.dtype)

    def to_torch(self) -> nn.Module:
        if not hasattr(self, "map_"):
            return super().to_torch()  # It says why not.
        before, after = Rescale(self.mean_, 1 / self.scale_), Rescale(np.zeros(1), self.length_)
        return training.frozen(nn.Sequential(before, self.map_, after)).float()

    def expected_seconds(self, rows: int, width: int) -> float:
        return 1 + 1e-2 * self.steps + 2e-6 * rows * width + 3e-3 * min(rows, 8000)

    def _standardised(self, X: Array) -> torch.Tensor:
        # In float64, because the steps amplify rounding, which differs between batch sizes.
        return torch.from_numpy(np.ascontiguousarray((X - self.mean_) / self.scale_))
