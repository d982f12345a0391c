"""An upper bound on leakage, as an audit holds it.

A *bound* holds with 95% confidence, against every attacker. It is the leakage that was *counted* on
the test rows, plus a *slack* for their being only a sample. The slack falls with the square root of
their number.

The names of the fields are stored in users' files, and are keys of `audit --json`.
"""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Bound(BaseModel):
    """The most that any attacker can read of a concept, or of one of its attributes."""

    model_config = ConfigDict(frozen=True)

    #: The bound of the whole concept is the highest of its attributes' and their combination's.
    scope: Literal["whole", "attribute", "combination"] = "whole"
    #: The attribute's name.
    name: str = ""
    #: The bound. It is 1 if nothing could be proven.
    value: float
    slack: float
    #: True for a number or a vector. The bound is then on its quartiles, and not on R².
    is_of_quartiles: bool = False
    #: What the bound rests on, as in "4 distinct outputs among 900 test rows".
    source: str = ""

    @property
    def says_something(self) -> bool:
        """Whether the bound rules out any leakage at all."""
        return self.value < 1

    @property
    def counted(self) -> float:
        """The leakage that was counted on the test rows, or 1 if the bound says nothing."""
        return self.value - self.slack if self.says_something else 1.0

    def predicted(self, growth: float) -> float:
        """Return the bound to expect from `growth` times as many test rows. It is only a guess."""
        return min(self.counted + self.slack / math.sqrt(growth), 1.0)

    def growth_needed(self, limit: float) -> float | None:
        """Return how many times as many test rows should bring the bound down to a limit.

        It is None if the counted leakage alone reaches the limit.
        """
        room = limit - self.counted
        return (self.slack / room) ** 2 if room > 0 else None

    def __str__(self) -> str:
        # It is rounded up, since a lower figure is not proven. `round` drops the product's error.
        return f"{math.ceil(round(self.value * 1000, 9)) / 1000:.3f}"
