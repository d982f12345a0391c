"""Drop-in: a small, fast map that erases within the input's own space.

The method is the maintainers' own. Its steps are in `drop_in_steps/`. It also comes as an *oracle*:
an eraser that must be told each row's class when it erases.
"""

from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import nn

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.erasers.drop_in_steps.correction import CorrectionFitter
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array, Positive, Seed


@cached_per_object
def _in_float32(mapping: nn.Module) -> nn.Module:
    """Return a float32 copy of a fitted map. Making it takes far longer than erasing a row."""
    return training.frozen_copy(mapping).float()


class DropIn(erasebench.Eraser):
    """Guesses a row's concept, and undoes what that concept does to rows.

    It corrects means, spreads, rotations and clusters, but each only if the train rows show a
    difference that luck cannot explain. The output keeps the input's axes and units, so existing
    models can read it.

    Args:
        full_independence: if false, a kind of row that only some classes have stays distinct, such
            as a cell type that is found in one batch. Such rows still give their class away.
        ridge: added to each covariance's diagonal, as a share of the columns' mean variance. A
            lower one erases more, if there are enough rows. The default grows with the columns per
            row.
        rounds: the most steps that even out the classes' clusters, with `full_independence`.
    """

    name = "drop-in"
    method_family = "transport"
    concept_kinds: ClassVar[tuple[str, ...]] = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    citation = "{The erasebench maintainers} 2026. The eraser drop-in. erasebench, docs/drop-in.md."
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
        """Fit the corrections for which the rows show a need, and store them as `map_`."""
        x = torch.from_numpy(X.astype(np.float64, order="C"))
        # Evening out clusters would also move rows that have no counterpart in the other classes.
        cluster_rounds = self.rounds if self.full_independence else 0
        fitter = CorrectionFitter(
            is_oracle=self.needs_concept, ridge=self.ridge, cluster_rounds=cluster_rounds
        )
        with training.torch_seed(self.random_state, "cpu"):
            if self.full_independence:
                mapping = fitter.fit(x, concept)
            else:
                mapping = fitter.fit_by_subpopulation(x, concept)
        self.map_ = training.frozen_copy(mapping)
        return self

    def transform(self, X: Array) -> Array:
        """Guess each row's concept, and apply the fitted corrections."""
        return self._erase(X, codes=None)

    def _erase(self, X: Array, codes: Array | None) -> Array:
        """Run the map in the dtype of X, in blocks of rows. An oracle passes the class codes."""
        mapping = self.map_ if X.dtype == np.float64 else _in_float32(self.map_)

        def erase_block(rows: slice) -> Array:
            """Run the map on one block of rows."""
            x = torch.from_numpy(np.array(X[rows], order="C"))
            block_codes = None if codes is None else torch.tensor(codes[rows])
            return np.asarray(mapping(x, block_codes).numpy())

        with torch.inference_mode():
            return compute_in_blocks(erase_block, len(X), X.dtype)

    def to_torch(self) -> nn.Module:
        """Return the map as a float32 module. An oracle's module takes class codes too."""
        mapping = training.frozen_copy(self.map_).float()
        if self.needs_concept:
            return mapping
        return nn.Sequential(mapping)  # This hides the map's optional argument for the codes.

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 1 + 1e-9 * rows * width**2 + 5e-9 * width**3


class DropInOracle(DropIn):
    """Undoes what a row's class does to it, as `drop-in` does, but is told that class.

    It corrects each class's mean, spread, rotation and clusters, as far as the train rows show a
    difference. It is an oracle: it must be told the class of every row that it erases.

    It has the parameters of `drop-in`.
    """

    name = "drop-in-oracle"
    concept_kinds = ("categorical",)
    needs_concept = True
    new_class = "is edited as an average row is"  # This describes a row of an unseen class.

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        """Apply to each row the fitted corrections for its class."""
        return self._erase(X, codes=concept.values)
