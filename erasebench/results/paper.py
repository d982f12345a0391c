"""A paper's tables, as a suite declares them. Results store this, so that tables need no suite.

A suite is a file that lists the datasets, erasers and metrics that run together.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from erasebench.errors import InputError, unknown_name

#: The profile that runs only a paper's tables, at its sizes and with its authors' recipes.
PAPER_PROFILE = "paper"
#: Where our number lies, seen from the paper's.
Side = Literal["higher", "lower"]
# A difference that equals a tolerance must not exceed it by the rounding of floats.
_ROUNDING = 1e-9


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
    """How a paper heads and prints a metric, and how near our value must be to agree with it."""

    heading: str
    best: Literal["highest", "lowest"]
    format: NumberFormat = ".2f"
    #: The greatest difference that still agrees, in the metric's units and as a share of the
    #: paper's number. If both are given, the wider one counts.
    tolerance: Annotated[float, Field(ge=0)] | None = None
    relative_tolerance: Annotated[float, Field(ge=0)] | None = None

    @property
    def has_tolerance(self) -> bool:
        """Whether it is declared when two values agree."""
        return self.tolerance is not None or self.relative_tolerance is not None

    def side_beyond_tolerance(self, ours: float, theirs: float) -> Side | None:
        """Return the side of the paper's number on which ours lies, or None if the two agree.

        Both count as a table prints them, so that a reader who subtracts them finds the same.
        """
        ours = self._as_printed(ours)
        theirs = self._as_printed(theirs)
        allowed = max(self.tolerance or 0, (self.relative_tolerance or 0) * abs(theirs))
        if abs(ours - theirs) <= allowed + _ROUNDING:
            return None
        return "higher" if ours > theirs else "lower"

    def _as_printed(self, value: float) -> float:
        """Return the value, rounded to the digits of the metric's format."""
        text = format(value, self.format).strip().replace(",", "")
        try:
            return float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:  # The format pads with other signs than spaces.
            return value


class RecordedVerdict(_Part):
    """What a suite says of one eraser's numbers: that they agree with the paper's, or why not."""

    #: The metrics that are out of tolerance, each with its side. It is empty if all agree.
    differs: dict[str, Side] = {}
    reason: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, content: Any) -> Any:
        """Take the word "agrees" for a verdict without differences, and refuse any other word."""
        if content == "agrees":
            return {}
        if isinstance(content, str):
            raise ValueError("write agrees, or {differs: {METRIC: higher or lower}, reason: TEXT}.")
        return content

    @model_validator(mode="after")
    def _has_reason_if_it_differs(self) -> Self:
        """Refuse differences without a reason, and a reason without differences."""
        if self.differs and not self.reason.strip():
            raise ValueError("it differs, so it needs a reason. Add one.")
        if self.reason and not self.differs:
            raise ValueError("it has a reason, so name the metrics in differs. Or write agrees.")
        return self


class DatasetVerdicts(_Part):
    """The verdicts on the paper profile's results on one dataset: a paper's own, or a stand-in."""

    #: The start of the id of the table that they were written for, which tells a sample from the
    #: full data, and one size from another. If it is empty, any data of this name will do.
    table: str = ""
    erasers: dict[str, RecordedVerdict]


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
    #: By the name of the dataset that ran.
    verdicts: dict[str, DatasetVerdicts] = {}

    @property
    def has_tolerances(self) -> bool:
        """Whether its tables can give verdicts. Results of older releases have no tolerances."""
        return any(metric.has_tolerance for metric in self.metrics.values())

    def compared_metrics(self, dataset: str, eraser: str) -> list[str]:
        """Return the metrics in which any table sets this eraser's number beside the paper's."""
        tables = (table for table in self.tables if eraser in table.rows)
        shown = dict.fromkeys(name for table in tables for name in table.columns.get(dataset, ()))
        reported = self.datasets[dataset]
        return [metric for metric in shown if reported.value(eraser, metric) is not None]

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

    @model_validator(mode="after")
    def _can_judge_every_metric(self) -> Self:
        """Refuse verdicts or tolerances unless all metrics have one, since a row needs them all."""
        lacking = [name for name, metric in self.metrics.items() if not metric.has_tolerance]
        if lacking and (self.verdicts or self.has_tolerances):
            raise ValueError(
                f"the metric {lacking[0]} has no tolerance. Verdicts need one on each."
            )
        return self

    @model_validator(mode="after")
    def _has_rows_for_its_verdicts(self) -> Self:
        """Refuse a verdict on a dataset, eraser or metric that no table compares with the paper."""
        in_tables = {name for table in self.tables for name in table.columns}
        usable = {other for name in in_tables for other in self.candidates_for(name)}
        _require_known("verdicts", "dataset", self.verdicts, usable)
        for dataset, verdicts in self.verdicts.items():
            names = [name for name in in_tables if dataset in self.candidates_for(name)]
            compared: dict[str, set[str]] = {}
            for name in names:
                for eraser in self.datasets[name].erasers:
                    compared.setdefault(eraser, set()).update(self.compared_metrics(name, eraser))
            _require_known(f"verdicts on {dataset}", "eraser", verdicts.erasers, compared)
            for eraser, verdict in verdicts.erasers.items():
                where = f"the verdict on {eraser} on {dataset}"
                _require_known(where, "metric", verdict.differs, compared[eraser])
        return self


def _require_known(where: str, role: str, named: Iterable[str], known: Collection[str]) -> None:
    """Raise a ValueError if this part of a paper names something that is not known."""
    unknown = set(named).difference(known)
    if unknown:
        raise ValueError(f"in {where}: {unknown_name(role, min(unknown), known)}")


def require_known_tables(names: Sequence[str], tables: Sequence[PaperTable]) -> None:
    """Raise an InputError if one of the names that a user gave means none of these tables."""
    for name in names:
        if not any(table.answers_to(name) for table in tables):
            raise InputError(unknown_name("table", name, (table.name for table in tables)))
