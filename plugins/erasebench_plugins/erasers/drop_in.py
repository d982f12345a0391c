"""Drop-in: a small, fast map that erases within the input's own space."""

from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import nn

import erasebench
from erasebench_plugins.erasers.drop_in_steps.correction import Fitter
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.streaming import in_blocks
from erasebench_plugins.types import Array, Positive, Seed


class DropIn(erasebench.Eraser):
    """Guesses a row's concept, and undoes what that concept does to rows.

    It corrects means, spreads, rotations and clusters, but each only if the training rows show a
    difference that luck cannot explain. The output keeps the input's axes and units, so existing
    models can read it.

    Args:
        full_independence: if false, a kind of row that only some classes have stays distinct, such
            as a cell type that is found in one batch. Such rows still give their class away.
        ridge: added to each covariance's diagonal, as a share of the columns' mean variance. A
            lower one erases more, given rows enough. The default follows the rows and the width.
        rounds: the most steps that even out the classes' clusters, with `full_independence`.
    """

    name = "drop-in"
    method_family = "transport"
    concept_kinds: ClassVar[tuple[str, ...]] = ("categorical", "continuous", "vector")
    evens_scales = keeps_axes = True
    citation = "Written by the maintainers of erasebench. See docs/drop-in.md."
    search_space: ClassVar = {
        "ridge": (0.1, 30.0, "log"),
        "rounds": (0, 6),
        "full_independence": [True, False],
    }
    tradeoff = "ridge"

    def __init__(
        self,
        full_independence: bool = True,
        ridge: Positive | None = None,
        rounds: Annotated[int, Field(ge=0)] = 3,
        random_state: Seed = None,
    ):
        self.full_independence = full_independence
        self.ridge = ridge
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        x = torch.from_numpy(X.astype(np.float64, order="C"))
        # Evening out clusters moves rows that have no counterpart.
        fitter = Fitter(self.needs_concept, self.ridge, self.rounds * self.full_independence)
        with training.seeded(self.random_state, "cpu"):
            fit = fitter.whole if self.full_independence else fitter.by_islands
            self.map_ = training.frozen(fit(x, concept))
        return self

    def transform(self, X: Array) -> Array:
        return self._erase(X)

    def _erase(self, X: Array, *codes: Array) -> Array:
        mapping = self.map_ if X.dtype == np.float64 else training.frozen(self.map_).float()

        def erased(rows: slice) -> Array:
            block = (torch.from_numpy(np.array(each[rows], order="C")) for each in (X, *codes))
            return np.asarray(mapping(*block).numpy())

        return in_blocks(erased, len(X), X.dtype)

    def to_torch(self) -> nn.Module:
        mapping = training.frozen(self.map_).float()
        return mapping if self.needs_concept else nn.Sequential(mapping)

    def expected_seconds(self, rows: int, width: int) -> float:
        return 1 + 1e-9 * rows * width**2 + 5e-9 * width**3


class DropInOracle(DropIn):
    """Drop-in, given each row's class in place of a guess.

    It corrects each class's mean, spread, rotation and clusters, as far as the training rows show a
    difference. It is an oracle: it must be told the class of every row that it erases.

    It has the parameters of `drop-in`.
    """

    name = "drop-in-oracle"
    concept_kinds = ("categorical",)
    needs_concept = True
    new_class = "is edited as an average row is"

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        return self._erase(X, concept.values)
