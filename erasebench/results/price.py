"""The price of an erasure, as an audit holds it: a few measures, each before and after.

The names of the fields are stored in users' files, and are keys of `price` in `audit --json`.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from erasebench.results.paper import NumberFormat

#: What a line is about: how well the task is done, how fairly it is done, or what a search returns.
Topic = Literal["task", "fairness", "search"]


class Figure(BaseModel):
    """One measure of one set of vectors."""

    model_config = ConfigDict(frozen=True)

    value: float
    #: The ends of the 95% interval.
    interval: tuple[float, float] | None = None
    #: For a gap between groups: the rate of each, if the gap comes from a single comparison.
    by_group: dict[str, float] = {}


class PriceLine(BaseModel):
    """One measure before and after erasure."""

    model_config = ConfigDict(frozen=True)

    topic: Topic
    #: The metric's label, its heading, and how its values are written.
    metric: str
    heading: str
    number_format: NumberFormat
    #: The concept or the attribute that it is measured for. Empty if it does not depend on one.
    attribute: str = ""
    #: The task's label that it is measured for, if there is a line for each.
    label: str = ""
    #: Either is None if the measure is undefined for those vectors, and a note then says why.
    before: Figure | None
    after: Figure | None
    #: What guessing, or a search with random results, would give. A gap has none.
    chance: float | None = None
    #: It is a gap, and erasure widened it by more than luck can explain.
    has_grown: bool = False

    @property
    def name(self) -> str:
        """The heading with any attribute and label, as in "Opportunity gap: sex, for hired"."""
        name = self.heading
        if self.attribute:
            name += f": {self.attribute}"
        if self.label:
            name += f", for {self.label}"
        return name
