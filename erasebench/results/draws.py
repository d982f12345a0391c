"""Store a score's bootstrap draws compactly, at one byte each.

A *draw* is the score on one bootstrap sample of the test rows. Tables compute their confidence
intervals from the draws.
"""

import base64
from array import array
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator

_LARGEST_CODE = 127


class Draws(BaseModel):
    """A score's bootstrap draws, each as a whole number of steps away from the score."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    #: The size of one step.
    step: float
    #: The number of steps for each draw, as signed bytes in Base64.
    codes: str

    @classmethod
    def around(cls, score: float, draws: Sequence[float]) -> Self:
        """Encode the draws, with a step that puts the farthest one 127 steps from the score."""
        step = max(abs(draw - score) for draw in draws) / _LARGEST_CODE
        codes = array("b", [round((draw - score) / step) if step else 0 for draw in draws])
        return cls(step=step, codes=base64.b64encode(codes).decode())

    def values(self, score: float) -> list[float]:
        """Decode the draws, given the score that they were encoded around."""
        step = self.step  # A table decodes millions of draws, so this is looked up only once.
        return [score + step * code for code in array("b", base64.b64decode(self.codes))]

    @field_validator("codes")
    @classmethod
    def _check_codes(cls, codes: str) -> str:
        """Refuse codes that are not Base64, or too few for an interval."""
        if len(base64.b64decode(codes, validate=True)) < 2:
            raise ValueError("there must be at least two draws")
        return codes
