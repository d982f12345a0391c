"""A paper's tables, as a suite declares them. Results store this, so that tables need no suite."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from erasebench.errors import unknown_name


def _usable_format(specification: str) -> str:
    format(0.5, specification)
    return specification


NumberFormat = Annotated[str, AfterValidator(_usable_format)]


class _Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class PaperDataset(_Part):
    heading: str
    #: Where it is not at hand, the first of these that is takes its columns.
    stand_ins: list[str] = []
    #: Where the paper's numbers stand, and what to know of them.
    source: str = ""
    #: The paper's numbers: for each eraser, one for each of these metrics.
    metrics: list[str] = []
    erasers: dict[str, list[float | None]] = {}

    def value(self, eraser: str, metric: str) -> float | None:
        return dict(zip(self.metrics, self.erasers.get(eraser, ()), strict=False)).get(metric)

    @model_validator(mode="after")
    def _has_a_value_for_each_metric(self) -> Self:
        for eraser, values in self.erasers.items():
            if len(values) != len(self.metrics):
                raise ValueError(
                    f"{eraser} has {len(values)} numbers, and metrics lists {len(self.metrics)}. "
                    "Write ~ for one that the paper lacks."
                )
        return self


class PaperMetric(_Part):
    heading: str
    best: Literal["highest", "lowest"]
    format: NumberFormat = ".2f"


class PaperTable(_Part):
    #: Such as "Table 2".
    name: str
    caption: str
    #: By dataset, its metrics.
    columns: Annotated[dict[str, Annotated[list[str], Field(min_length=1)]], Field(min_length=1)]
    #: By eraser, what the paper calls it.
    rows: Annotated[dict[str, str], Field(min_length=1)]


class Paper(_Part):
    #: Such as "the KRaM paper".
    name: str
    citation: str = ""
    #: `run` prints the first.
    tables: Annotated[list[PaperTable], Field(min_length=1)]
    metrics: dict[str, PaperMetric]
    datasets: dict[str, PaperDataset]

    @model_validator(mode="after")
    def _declares_its_columns(self) -> Self:
        for table in self.tables:
            metrics = {metric for each in table.columns.values() for metric in each}
            for role, named, known in (
                ("dataset", set(table.columns), self.datasets),
                ("metric", metrics, self.metrics),
            ):
                if strays := named - known.keys():
                    unknown = unknown_name(role, min(strays), known)
                    raise ValueError(
                        f"in {table.name}: {unknown} Or add it to the paper's {role}s."
                    )
        return self
