"""The stored result of one cell. Users keep these files, so this is a versioned format."""

import json
from collections.abc import Container, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from erasebench.errors import InputError
from erasebench.results.draws import Draws
from erasebench.results.paper import NumberFormat, Paper

#: The name of a user's data. Seeds derive from it, so a file's name or format changes no number.
OWN_DATA = "own-data"
TUNED = " (tuned)"
MAPPED_BACK = " (mapped back)"
UNSEEN = " (unseen class)"
PART_JOINT = " | "
#: What is said of a score before its `rerun_fault`.
KEPT_AFTER = "Kept from an earlier run, since the rerun failed or was skipped:"
#: The revision of a result whose code is known to be older than the revision that it names.
SUPERSEDED = 0
#: The kinds of detail that tables and audits show: leakage by the attackers' rows, by class, by
#: subgroup and on the rows where they are surest; and retention within and across classes.
CURVE, CLASSES, SUBGROUPS, SUREST, SIDES = "rows", "class", "subgroup", "surest", "side"
#: Further ones: the leakage of each named attribute, of their combination, and of a number's
#: ranges, such as its top 1%.
ATTRIBUTES, COMBINATION, RANGES = "attribute", "combination", "range"
_in_order = json.JSONEncoder(sort_keys=True).encode
Status = Literal["ok", "skipped", "failed"]


class Gap:
    """Why a finder has no score for a group."""

    FEW_ROWS, UNKNOWN_GROUP = "not enough data", "unknown group"


def overall_status(statuses: Container[Status | None]) -> Status:
    """One failure fails the whole; otherwise one value makes it ok."""
    return "failed" if "failed" in statuses else "ok" if "ok" in statuses else "skipped"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Detail(_Record):
    """A further figure behind a score, such as its value on one class."""

    value: float
    #: Half the width of its 95% interval.
    margin: float | None = None
    floor: float | None = None
    #: Those of its own, such as the classes of an attribute.
    details: dict[str, dict[str, "Detail"]] = Field(default_factory=dict)


class Outcome(_Record):
    """A value, or the reason why there is none."""

    status: Status
    value: float | None = None
    #: What the value sums up, such as the dimensions of a vector concept.
    parts: dict[str, float] = {}
    #: The parts that have no value, and why.
    gaps: dict[str, str] = {}
    #: By their kind, and then by name. The kinds that are shown are listed above.
    details: dict[str, dict[str, Detail]] = Field(default_factory=dict)
    draws: Draws | None = None
    #: What luck alone can reach.
    floor: float | None = None
    #: Where the value came from, such as the attacker that won.
    source: str = ""
    reason: str = ""
    #: Skipped because this output has no such value, which running again cannot change.
    undefined: bool = False

    @property
    def is_final(self) -> bool:
        return self.status == "ok" or self.undefined

    @model_validator(mode="after")
    def _has_value_if_ok(self) -> Self:
        if (self.status == "ok") != (self.value is not None):
            raise ValueError("a score has a value exactly if it is ok")
        return self


class Entrant(_Record):
    """An eraser, dataset or metric as it ran."""

    name: str
    label: str
    parameters: dict[str, Any]
    #: A hash of its source and parameters.
    version: str
    position: int
    #: What the plugin declared, or `SUPERSEDED`.
    revision: int = 1

    @property
    def identity(self) -> tuple[Any, ...]:
        """Leaderboards go by this."""
        settings = _in_order(self.parameters) if self.parameters else ""
        return self.name, settings, self.revision or self.version


class Cited(Entrant):
    #: A reference on each line.
    citation: str = ""
    #: A few sentences from its docstring.
    description: str = ""


class Score(Entrant, Outcome):
    #: Covers all that changes the value.
    key: str | None
    heading: str
    higher_is_better: bool
    number_format: NumberFormat
    #: It is the time that the fit took.
    is_timing: bool = False
    #: A paper's number for this eraser on this data.
    published: float | None = None
    #: The attackers that it used.
    panel: list[Entrant] = []
    #: Why a later run, with other code, data or libraries, gave no score in this one's place.
    rerun_fault: str = ""

    @property
    def identity(self) -> tuple[Any, ...]:
        return *super().identity, frozenset(attacker.identity for attacker in self.panel)


class CurvePoint(_Record):
    """One of several values of an eraser's trade-off parameter."""

    #: The label of the eraser that is swept.
    of: str
    parameter: str
    #: The value, or its place among the choices.
    order: float


class GuideRecord(_Record):
    """A finder whose activations an eraser got in place of the labels."""

    label: str
    revision: int


class MethodRecord(Cited):
    """An eraser or a finder."""

    needs_concept: bool = False
    #: What it does with a row of a class that it was not fitted on.
    new_class: str = ""
    needs_task: bool
    is_control: bool = False
    stores_rows: bool = False
    #: The label without marks such as "(tuned)".
    entry: str = ""
    #: What tables call it, if not the label.
    shown_as: str = ""
    #: How its parameters were tuned, if they were.
    tuning: str = ""
    curve: CurvePoint | None = None
    family: str = ""
    #: What the suite tells readers about it.
    remark: str = ""
    guide: GuideRecord | None = None
    #: It stands for vectors that were erased elsewhere.
    is_from_file: bool = False
    #: A parameter was a Python object, of which only a hash is recorded.
    has_objects: bool = False
    #: Earlier values of `version` that gave another output, under the same revision.
    replaces: list[str] = []
    #: The hash that it was first stored under, where revision 1 is only assumed for that.
    released: str | None = None

    @property
    def identity(self) -> tuple[Any, ...]:
        return *super().identity, self.guide, self.is_from_file


class DataRecord(_Record):
    concept: str
    concept_kind: str
    width: int
    #: Rows in train, holdout and test.
    rows: tuple[int, int, int]
    #: Further rows, on which only attackers train.
    spare_rows: int = 0
    #: Of the raw data. It holds across machines.
    checksum: str
    #: Of the arrays.
    content: str
    #: Results may share a table only if this is equal.
    table_id: str
    notes: list[str] = []
    #: The test accuracy of guessing the largest class, or the test error of guessing the mean.
    guessing: float | None = None
    #: The cap on rows, if there was one and the result records it.
    max_rows: int | None = None
    #: Those of the notes that even the shortest table shows.
    warnings: list[str] = []
    #: The rows are a model's states, and metrics run the model with the eraser's edit.
    has_behaviour: bool = False


class Ranking(_Record):
    """The labels of what a suite ranks by."""

    control: str
    leakage: str = ""
    retention: str = ""
    #: A weaker measure of leakage. Rows that fool it are flagged.
    probe: str | None = None
    #: If given, the score is the product of these and not the audit's, and the control competes.
    product: tuple[str, ...] = ()
    #: Further metrics that even a summary shows.
    beside: tuple[str, ...] = ()

    @property
    def factors(self) -> tuple[str, ...]:
        """The metrics that the score is made of."""
        return self.product or (self.leakage, self.retention)

    @property
    def formula(self) -> str:
        return " x ".join(self.product) or "the share of leakage removed x retention"


class FindingRecord(_Record):
    """Of a finder's result. Its scores have a part named "TEST SET | GROUP" for each pair."""

    #: The dataset's label without the encoder, which is also the name of its own test set.
    dataset: str
    encoder: str
    model_type: str
    pooling: str
    #: The finder's label without the number of labels, and that number if it was limited.
    finder: str
    labels: int | None
    needs_labels: bool
    #: Each group's share of the training rows.
    shares: dict[str, float]
    #: A paper's numbers, by metric. "METRIC (T)" is for transfer to this dataset.
    published: dict[str, float]


class Result(_Record):
    format: Literal[1] = 1
    suite: str
    profile: str
    protocol: int
    dataset: Cited
    eraser: MethodRecord
    seed: int
    #: None, like `fit_key`, if the dataset was not loaded.
    data: DataRecord | None
    #: Covers all that changes the fit.
    fit_key: str | None
    #: A hash of the output of the one fit that all its scores come from.
    output: str | None = None
    scores: list[Score]
    ranking: Ranking | None = None
    #: The built-in attackers that the run left out.
    missing_attackers: tuple[str, ...] = ()
    #: The suite's. Only a control's result has it, if the suite has a control.
    paper: Paper | None = None
    #: The cap on rows, if a flag replaced the profile's.
    resized_to: int | None = None
    #: The eraser was fitted without one class, whose test rows are the queries.
    withholds_class: bool = False
    #: Set if `eraser` describes a finder.
    finding: FindingRecord | None = None
    #: A model of the input can read the output.
    same_space: bool | None = None
    #: Of the arrays in the saved eraser, which serving it must hold and multiply.
    saved_bytes: int | None = None
    #: Package versions, hardware, device and threads.
    environment: dict[str, Any]
    #: ISO 8601, UTC.
    finished: str

    @property
    def series(self) -> tuple[str, str, int, bool]:
        """Results of different series never meet in a table."""
        return self.suite, self.profile, self.protocol, self.withholds_class

    @property
    def cell_id(self) -> tuple[Any, ...]:
        """Results with the same place are of one cell, and replace each other."""
        labels = self.dataset.label, self.eraser.label, bool(self.finding)
        return *self.series, self.resized_to, *labels, self.seed

    @property
    def cell(self) -> str:
        return f"{self.eraser.label} on {self.dataset.label}, seed {self.seed}"

    @property
    def versions(self) -> dict[str, str]:
        """Those of the libraries that computed it."""
        return dict(self.environment.get("versions", {}))

    @property
    def rerun_fault(self) -> str:
        """Why a later run did not replace its scores, if one tried to."""
        return next((score.rerun_fault for score in self.scores if score.rerun_fault), "")

    @property
    def is_on_own_data(self) -> bool:
        return self.dataset.name == OWN_DATA

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return overall_status({score.status for score in self.scores})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        """Why the cell failed or was skipped."""
        return next((score.reason for score in self.scores if score.status == self.status), "")


def require_some(results: Sequence[Result]) -> None:
    if results and not any(result.status == "ok" for result in results):
        reasons = "".join(f"\n  {each}" for each in dict.fromkeys(r.reason for r in results))
        raise InputError(f"No cell could run.{reasons}")
