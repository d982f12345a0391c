"""Certified: replace each row with one of a few vectors, which every class gets equally often.

The method is the maintainers' own. Its steps are in `certified_steps/`.
"""

from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import nn

from erasebench_plugins.erasers.certified_steps.code_eraser import CodeEraser, Kept
from erasebench_plugins.erasers.certified_steps.codebook import Points, Style
from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.erasers.certified_steps.spaces import DirectionSpace
from erasebench_plugins.erasers.transport_steps.small_clusters import weights_of_copies
from erasebench_plugins.types import Array, Count, Fraction, Seed

_STYLE = Style(temperature=0.2)


class Certified(CodeEraser):
    """Rounds each row to one of a few vectors, so that counting them can prove a bound on leakage.

    A row takes a near code, but pays a price that depends on its predicted concept. The prices make
    every class use every code equally often. The fit proves nothing: `leakage-bound` does, on new
    rows.

    Args:
        codes: the most distinct outputs. More keep more neighbours, but leak more by chance, and
            need more test rows for a proof.
        slack: the leakage that the prices may leave in order to keep more. What the codes leak by
            chance comes on top of it.
        steps: the most training steps of the networks that predict the concept.
    """

    name = "certified"
    search_space: ClassVar = {"codes": (8, 1024, "log"), "slack": (0.0, 0.3)}

    codes: int

    def __init__(
        self,
        codes: Annotated[int, Field(ge=1, le=4096)] = 64,
        slack: Fraction = 0.0,
        steps: Count = 1500,
        random_state: Seed = None,
    ):
        self.codes = codes
        self.slack = slack
        self.steps = steps
        self.random_state = random_state

    def _what_to_keep(
        self, X: Array, y: Array | None, labellings: list[Array], probabilities: Array
    ) -> Kept:
        """Keep each row's direction from the mean of its class."""
        space = DirectionSpace(X, indicators(labellings))
        coordinates = space(torch.tensor(X), torch.tensor(probabilities)).numpy()
        return Kept(space, Points(coordinates, weights_of_copies(X)), _STYLE, self.codes)

    def _outputs(self, centres: Array, space: nn.Module) -> Array:
        """Return each code's mean direction, on the principal axes."""
        return np.asarray(centres)
