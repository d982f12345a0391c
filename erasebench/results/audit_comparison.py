"""An audit of new rows beside the audit that was stored with the eraser.

The names of the fields are keys of `comparison` in `audit --json`.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]
Change = Literal["higher", "lower", "within the intervals"]


class ComparedFigure(BaseModel):
    """One figure of both audits. A value or its 95% interval is None if that audit lacks it."""

    model_config = ConfigDict(frozen=True)

    stored: float | None
    stored_interval: Interval | None
    now: float | None
    now_interval: Interval | None
    #: "higher" or "lower" if the intervals do not overlap, and None if one of them is missing.
    change: Change | None


class Comparison(BaseModel):
    """The main figures of both audits, and the rows that they rest on."""

    model_config = ConfigDict(frozen=True)

    #: Those of `leakage`, `leakage_bound`, `retention` and `task_score` that either audit has.
    figures: dict[str, ComparedFigure]
    #: The most rows that any attacker trained on, in the stored audit and now.
    stored_labelled_rows: int | None
    labelled_rows: int | None
    stored_test_rows: int
    test_rows: int
