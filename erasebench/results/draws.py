"""Bootstrap draws in the form in which results store them: one byte each."""

import base64
from array import array
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator


class Draws(BaseModel):
    """How far each draw lies from the score."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    step: float
    #: Signed bytes in Base64, each a number of steps.
    codes: str

    @classmethod
    def around(cls, value: float, draws: Sequence[float]) -> Self:
        step = max(abs(draw - value) for draw in draws) / 127
        codes = array("b", [round((draw - value) / step) if step else 0 for draw in draws])
        return cls(step=step, codes=base64.b64encode(codes).decode())

    def values(self, score: float) -> list[float]:
        step = self.step
        return [score + step * code for code in array("b", base64.b64decode(self.codes))]

    @field_validator("codes")
    @classmethod
    def _decodes(cls, codes: str) -> str:
        if len(base64.b64decode(codes, validate=True)) < 2:
            raise ValueError("there must be at least two draws")
        return codes
