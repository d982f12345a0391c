"""A paper's tables, as a suite declares them. Results store this, so that tables need no suite.

A suite is a file that lists the datasets, erasers and metrics that run together.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from erasebench.errors import InputError, unknown_name

#: The profile that runs only a paper's tables, at its sizes and with its authors' recipes.
PAPER_PROFILE = "paper"


def _usable_format(specification: str) -> str:
    """Return a format specification such as ".2f". Raise a ValueError if no float can use it."""
    format(0.5, specification)
    return specification


NumberFormat = Annotated[str, AfterValidator(_usable_format)]


class _Part(BaseModel):
    """A part of the key `paper` in a suite file. Unknown keys are refused."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class PaperDataset(_Part):
    """A dataset of a paper, with the numbers that the paper reports for it."""

    heading: str
    #: Similar datasets, best first. If this dataset has no results, one of them fills its columns.
    stand_ins: list[str] = []
    #: Where the paper's numbers stand, and what to know of them.
    source: str = ""
    #: The metrics that the paper reports.
    metrics: list[str] = []
    #: The paper's numbers: for each eraser, one for each of `metrics`, or None if it lacks one.
    erasers: dict[str, list[float | None]] = {}

    def value(self, eraser: str, metric: str) -> float | None:
        """Return the paper's number for this eraser and metric, or None if it reports none."""
        if eraser not in self.erasers or metric not in self.metrics:
            return None
        return self.erasers[eraser][self.metrics.index(metric)]

    @model_validator(mode="after")
    def _has_a_value_for_each_metric(self) -> Self:
        """Refuse an eraser that has more or fewer numbers than there are metrics."""
        for eraser, values in self.erasers.items():
            if len(values) != len(self.metrics):
                raise ValueError(
                    f"{eraser} has {len(values)} numbers, and metrics lists {len(self.metrics)}. "
                    "Write ~ for one that the paper lacks."
                )
        return self


class PaperMetric(_Part):
    """How a paper heads and prints a metric."""

    heading: str
    best: Literal["highest", "lowest"]
    format: NumberFormat = ".2f"


class PaperTable(_Part):
    """The layout of one table of a paper."""

    #: Such as "Table 2".
    name: str
    caption: str
    #: The metrics that stand under each dataset, by the dataset's name.
    columns: Annotated[dict[str, Annotated[list[str], Field(min_length=1)]], Field(min_length=1)]
    #: What the paper calls each eraser, by our label for it.
    rows: Annotated[dict[str, str], Field(min_length=1)]

    def answers_to(self, name: str) -> bool:
        """Return whether a user means this table, which for Table 2 is "table-2" or only "2"."""
        words = re.findall(r"\w+", self.name.casefold())
        return re.findall(r"\w+", name.casefold()) in (words, words[1:] or words)


class Paper(_Part):
    """A paper's tables, with the metrics and datasets that they use."""

    #: Such as "the KRaM paper".
    name: str
    citation: str = ""
    #: What the paper profile's parameters are. The tables of that profile say so in a note.
    recipes: str = ""
    #: In any other profile than the paper's, the command `run` prints only the first table.
    tables: Annotated[list[PaperTable], Field(min_length=1)]
    metrics: dict[str, PaperMetric]
    datasets: dict[str, PaperDataset]

    def candidates_for(self, dataset: str) -> list[str]:
        """Return the datasets that may fill this one's columns: itself, and then its stand-ins."""
        return [dataset, *self.datasets[dataset].stand_ins]

    def tables_named(self, names: Sequence[str]) -> list[PaperTable]:
        """Return the tables that a user named, or all if none was. Refuse an unknown name."""
        require_known_tables(names, self.tables)
        return [table for table in self.tables if not names or any(map(table.answers_to, names))]

    @model_validator(mode="after")
    def _declares_its_columns(self) -> Self:
        """Refuse a table that names a dataset or a metric which the paper does not describe."""
        for table in self.tables:
            metrics = {metric for column in table.columns.values() for metric in column}
            for role, named, known in (
                ("dataset", set(table.columns), self.datasets),
                ("metric", metrics, self.metrics),
            ):
                undeclared = named - known.keys()
                if undeclared:
                    problem = unknown_name(role, min(undeclared), known)
                    raise ValueError(
                        f"in {table.name}: {problem} Or add it to the paper's {role}s."
                    )
        return self


def require_known_tables(names: Sequence[str], tables: Sequence[PaperTable]) -> None:
    """Raise an InputError if one of the names that a user gave means none of these tables."""
    for name in names:
        if not any(table.answers_to(name) for table in tables):
            raise InputError(unknown_name("table", name, (table.name for table in tables)))
