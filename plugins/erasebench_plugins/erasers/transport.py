"""Transport: move each row to where rows of every concept value lie.

The method is the maintainers' own. Its steps are in `transport_steps/`. A *recipe* says which steps
a map takes, and how many columns its output has.
"""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.erasers.neural.layers import Rescale
from erasebench_plugins.erasers.transport_steps.kernel_flow import KernelFlow
from erasebench_plugins.erasers.transport_steps.model_selection import choose_recipe
from erasebench_plugins.erasers.transport_steps.recipes import MapBuilder
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.products import fast_products
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array, Count, Fraction, Seed

# The weights of so many rows for a thousand clusters stay in the processor's cache.
_BLOCK_ROWS = 256


class Transport(erasebench.Eraser):
    """Guesses a row's concept, and moves it from that concept's distribution to the common one.

    It tries several maps on a part of the train rows, and fits the best on all of them. The
    output has its own axes, fewer than the input, and all its rows are equally long.

    Args:
        strength: the share of the concept that it aims to remove. The higher it is, the more
            neighbours it gives up for that. It is no guarantee.
        steps: training steps of the small network, which is one of the maps that it tries.
    """

    name = "transport"
    revision = 2
    method_family = "transport"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    citation = (
        "{The erasebench maintainers} 2026. The eraser transport. erasebench, docs/transport.md."
    )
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
        """Choose the best recipe on a part of the rows, and fit its map on all of them."""
        self.mean_, self.scale_ = mean_and_scale(X)
        x = self._standardise(X)
        with training.torch_seed(self.random_state, "cpu"), fast_products(*X.shape):
            recipe = choose_recipe(x, concept, self.strength, self.steps)
            self.map_ = MapBuilder(x, concept, network_steps=self.steps).build(recipe)
        self.recipe_ = recipe._asdict()
        # The map gives rows of length 1. They get the root-mean-square length of the centred input.
        self.length_ = self.scale_ * X.shape[1] ** 0.5
        return self

    def transform(self, X: Array) -> Array:
        """Run the fitted map, and scale its output rows to the length `length_`."""

        def erase_block(rows: slice) -> Array:
            """Run the map on one block of rows."""
            return np.asarray(self.map_(self._standardise(X[rows])).numpy() * self.length_)

        with torch.no_grad(), fast_products(*X.shape):
            return compute_in_blocks(erase_block, len(X), X.dtype, _BLOCK_ROWS)

    @property
    def stores_rows_(self) -> bool:
        """Whether the map holds train rows, as some of those that revision 1 saved do."""
        return any(isinstance(step, KernelFlow) for step in self.map_.steps)

    def to_torch(self) -> nn.Module:
        """Return the map, with the scaling of its input and its output, as one float32 module."""
        if not hasattr(self, "map_"):
            return super().to_torch()  # This raises an error that gives the reason.
        scale_input = Rescale(self.mean_, 1 / self.scale_)
        scale_output = Rescale(np.zeros(1), self.length_)
        return training.frozen_copy(nn.Sequential(scale_input, self.map_, scale_output)).float()

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 1 + 1e-2 * self.steps + 1e-6 * rows * width + 1.5e-3 * min(rows, 6000)

    def _standardise(self, X: Array) -> torch.Tensor:
        """Centre and scale the rows, so that their typical entry is 1.

        The result is in float64, because the steps amplify rounding errors, which depend on the
        size of the batch.
        """
        return torch.from_numpy(np.ascontiguousarray((X - self.mean_) / self.scale_))
