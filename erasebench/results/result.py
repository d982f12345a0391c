"""The stored result of one cell, which is one method on one dataset with one seed.

Users keep these files, so this is a versioned format: the names of the fields never change. A
result carries all that a table needs, so that ranking it loads no plugin and no suite file.

A *suite* lists the datasets, methods and metrics that run together, and its *profile* sets the size
of the run. The *protocol* is the number of the rules for splitting and auditing. A method is an
eraser, or a *finder*, which estimates a concept from few labels or none.
"""

import json
from collections.abc import Container, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from erasebench.errors import InputError
from erasebench.results.draws import Draws
from erasebench.results.notes import Note, classify_data_notes
from erasebench.results.paper import NumberFormat, Paper
from erasebench.results.scoring import LeakageAndRetention, MetricProduct, ScoringRule
from erasebench.results.searches import SearchRecord

#: The name of a user's data. Seeds derive from it, so a file's name or format changes no number.
OWN_DATA = "own-data"
#: Endings of labels. They are for people: each of these facts also has a field of its own.
TUNED = " (tuned)"
UNSEEN = " (unseen class)"
MAPPED_BACK = " (mapped back)"
#: Joins the test set and the group in the name of a part of a finder's score.
PART_JOINT = " | "
#: The words that introduce a score's `rerun_fault`.
KEPT_AFTER = "Kept from an earlier run, since the rerun failed or was skipped:"
#: The revision of a result whose code is known to be older than the revision that it names.
SUPERSEDED = 0

# The kinds of `Outcome.details` that tables and audits show.
#: Leakage by the number of labelled rows that the attackers had.
CURVE = "rows"
#: Leakage of each class against the rest.
CLASSES = "class"
#: Leakage within each subgroup of the rows.
SUBGROUPS = "subgroup"
#: The attackers' accuracy on the rows where they are surest.
SUREST = "surest"
#: Leakage of each named attribute.
ATTRIBUTES = "attribute"
#: Leakage of the named attributes taken together.
COMBINATION = "combination"
#: Leakage of a number's ranges, such as its top 1%.
RANGES = "range"
#: Retention within classes, and across them.
SIDES = "side"
#: A measure of the price for each attribute. A concept without attributes has the empty name.
BY_ATTRIBUTE = "by-attribute"
#: Within one attribute, its value for each label of the task.
BY_LABEL = "by-label"
#: Details of these kinds are compared before and after erasure, so they keep their draws.
PAIRED_KINDS = (BY_ATTRIBUTE, BY_LABEL)

Status = Literal["ok", "skipped", "failed"]
#: What a suite is for, beyond ranking its own datasets:
#: "default" ranks a user's data of its kind of concept, unless they name a suite or a goal;
#: "default-finder" supplies the finder for --concept-terms, unless the user names one;
#: "red-team" tests whether the score can be gamed, and is no advice on which eraser to use.
SuiteRole = Literal["default", "default-finder", "red-team"]

_sorted_json = json.JSONEncoder(sort_keys=True).encode


class Gap:
    """The reasons why a finder has no score for a group."""

    FEW_ROWS = "not enough data"
    UNKNOWN_GROUP = "unknown group"


def overall_status(statuses: Container[Status | None]) -> Status:
    """Return "failed" if any status is, or else "ok" if any is, or else "skipped"."""
    if "failed" in statuses:
        return "failed"
    if "ok" in statuses:
        return "ok"
    return "skipped"


class Series(NamedTuple):
    """The settings that results must share to meet in a table or in an overall ranking."""

    suite: str
    profile: str
    protocol: int
    #: The erasers were fitted without one class, and are scored on that class.
    is_on_unseen_class: bool

    @property
    def mark(self) -> str:
        """The ending of a title that sets an unseen class apart from the usual series."""
        return UNSEEN if self.is_on_unseen_class else ""

    def __str__(self) -> str:
        return f"suite {self.suite}, profile {self.profile}, protocol {self.protocol}"


class _Record(BaseModel):
    """A part of a stored result. It cannot be changed, and holds only finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Detail(_Record):
    """A further value behind a score, such as its value on one class."""

    value: float
    #: Half the width of its 95% interval.
    margin: float | None = None
    #: The value that luck alone can reach.
    floor: float | None = None
    #: Its value on bootstrap resamples, if it is of one of the `PAIRED_KINDS`.
    draws: Draws | None = None
    #: The details of this detail, such as the classes of an attribute.
    details: dict[str, dict[str, "Detail"]] = Field(default_factory=dict)


class Outcome(_Record):
    """The value that a metric gave, or the reason why it gave none."""

    status: Status
    value: float | None = None
    #: The values that `value` sums up, such as one for each dimension of a vector concept.
    parts: dict[str, float] = {}
    #: The parts that have no value, and why.
    gaps: dict[str, str] = {}
    #: Further values, by their kind (such as `CLASSES`) and then by name.
    details: dict[str, dict[str, Detail]] = Field(default_factory=dict)
    #: The value on bootstrap resamples of the test rows, from which intervals are computed.
    draws: Draws | None = None
    #: The value that luck alone can reach.
    floor: float | None = None
    #: Where the value came from, such as the attacker that won.
    source: str = ""
    #: Sentences on the value, such as on what it leaves out.
    notes: tuple[str, ...] = ()
    #: Why the metric failed or was skipped.
    reason: str = ""
    #: The metric was skipped because this output has no such value. A rerun cannot change that.
    undefined: bool = False

    @property
    def is_final(self) -> bool:
        """Whether running the metric again would be of no use."""
        return self.status == "ok" or self.undefined

    @model_validator(mode="after")
    def _has_value_if_ok(self) -> Self:
        """Refuse a value without the status "ok", and that status without a value."""
        if (self.status == "ok") != (self.value is not None):
            raise ValueError("a score has a value exactly if it is ok")
        return self


class Entrant(_Record):
    """A plugin as it ran: an eraser, finder, dataset, metric or attacker, with its parameters."""

    name: str
    #: The name with the parameters that the suite or a flag gave, as in `kram:lam=0.7`.
    label: str
    parameters: dict[str, Any]
    #: A hash of its source and parameters.
    version: str
    #: Its index in the suite's list, by which tables are ordered.
    position: int
    #: The number that the plugin's author increases when its results change, or `SUPERSEDED`.
    revision: int = 1

    @property
    def identity(self) -> tuple[Any, ...]:
        """A key that is equal for two records if a leaderboard may treat them as the same."""
        settings = _sorted_json(self.parameters) if self.parameters else ""
        # `SUPERSEDED` is 0 and identifies no code, so the hash of the source stands in for it.
        return self.name, settings, self.revision or self.version


class Cited(Entrant):
    """A plugin as it ran, with what a report says about it."""

    #: A reference on each line.
    citation: str = ""
    #: A few sentences from its docstring.
    description: str = ""


class DatasetRecord(Cited):
    """A dataset plugin as it ran, with what decides its part in a mean over several datasets."""

    #: The kind of data, such as "words" or "images". It is empty if the dataset declared none.
    modality: str = ""
    #: Datasets with the same origin may share rows. It is the dataset's source, or else its name.
    #: A dataset whose result records none is taken to share no rows.
    origin: str = ""

    @property
    def modality_name(self) -> str:
        """The modality under which it is ranked. Datasets that declare none share one."""
        return self.modality or "other data"


class Score(Entrant, Outcome):
    """The outcome of one metric, with the metric as it ran."""

    #: A hash of all that changes the value.
    key: str | None
    #: The heading of the metric's column in tables.
    heading: str
    higher_is_better: bool
    number_format: NumberFormat
    #: The value is the time that the fit took.
    is_timing: bool = False
    #: A paper's number for this eraser on this data.
    published: float | None = None
    #: The attackers that the metric used.
    panel: list[Entrant] = []
    #: Why a later run, with other code, data or libraries, gave no score to replace this one.
    rerun_fault: str = ""

    @property
    def identity(self) -> tuple[Any, ...]:
        """The metric's identity, with those of its attackers."""
        return *super().identity, frozenset(attacker.identity for attacker in self.panel)


class CurvePoint(_Record):
    """One of several values of an eraser's trade-off parameter."""

    #: The label of the eraser that is swept.
    of: str
    parameter: str
    #: The value, or its index among the choices.
    order: float


class GuideRecord(_Record):
    """A finder whose activations an eraser got in place of the labels."""

    label: str
    revision: int


class MethodRecord(Cited):
    """An eraser or a finder as it ran."""

    #: It is an oracle: it must be told the concept of each row that it erases.
    needs_concept: bool = False
    #: What it does with a row of a class that it was not fitted on.
    new_class: str = ""
    #: It is fitted with the task's labels.
    needs_task: bool
    #: It is a point of reference, such as the untouched vectors.
    is_control: bool = False
    #: Once fitted, it holds training rows.
    stores_rows: bool = False
    #: The label without marks such as "(tuned)".
    entry: str = ""
    #: What tables call it, if not the label.
    shown_as: str = ""
    #: How its parameters were tuned, if they were.
    tuning: str = ""
    #: In a tuned ranking: the search that it had on this dataset.
    search: SearchRecord | None = None
    #: The leakage that the search chose this setting for, if it did not choose it for the score.
    tuned_for: float | None = None
    #: Set if it ran as a point of a trade-off curve, and not to be ranked.
    curve: CurvePoint | None = None
    #: The group of similar methods that it belongs to.
    family: str = ""
    #: What the suite tells readers about it.
    remark: str = ""
    #: The finder that supplied its concept, if the labels did not.
    guide: GuideRecord | None = None
    #: It stands for vectors that were erased elsewhere.
    is_from_file: bool = False
    #: A parameter was a Python object, of which only a hash is recorded.
    has_objects: bool = False
    #: Earlier values of `version` that gave another output, under the same revision.
    replaces: list[str] = []
    #: For a result from before revisions existed, whose revision 1 is only assumed: its `version`.
    released: str | None = None

    @property
    def identity(self) -> tuple[Any, ...]:
        """The plugin's identity, with the finder that guided it and whether it is from a file."""
        return *super().identity, self.guide, self.is_from_file


class DataRecord(_Record):
    """The data that a cell ran on."""

    concept: str
    concept_kind: str
    #: The number of dimensions of the vectors.
    width: int
    #: The numbers of train, validation and test rows.
    rows: tuple[int, int, int]
    #: Further rows, on which only attackers train.
    spare_rows: int = 0
    #: The test rows that were taken out of a user's data, so that an eraser is chosen without them.
    #: If there are any, the last of `rows` counts the rows that were scored in their place.
    set_aside_rows: int = 0
    #: A hash of the raw data. It is the same on every machine.
    checksum: str
    #: A hash of the arrays that were made from the raw data.
    content: str
    #: Results may share a table only if this is equal.
    table_id: str
    notes: list[str] = []
    #: The chance level on the test rows: the largest class's share, or the variance of a number.
    guessing: float | None = None
    #: The cap on rows, if there was one and the result records it.
    max_rows: int | None = None
    #: The notes that even the shortest table shows.
    warnings: list[str] = []
    #: The rows are a model's states, and metrics run the model with the eraser's edit.
    has_behaviour: bool = False

    @property
    def classified_notes(self) -> list[Note]:
        """The notes and warnings on the data, each with its kind."""
        texts = dict.fromkeys([*self.notes, *self.warnings])
        return classify_data_notes(texts, self.warnings)


class Ranking(_Record):
    """How a suite ranks its erasers. Methods, metrics and datasets are given by their labels."""

    #: The method that erasers are compared with, such as `original`, which changes nothing.
    control: str
    #: The audit's two metrics. A suite that scores a product may still name them.
    leakage: str = ""
    retention: str = ""
    #: A weaker measure of leakage. Erasers that fool it are flagged.
    probe: str | None = None
    #: An upper bound on leakage. A result need not have a score of this metric.
    bound: str | None = None
    #: The leakage within which a second ranking goes by retention. None for no such ranking.
    budget: float | None = None
    #: The metrics whose product is the score, if the audit's score is not. `rule` reads this.
    product: tuple[str, ...] = ()
    #: Further metrics that even a summary shows.
    beside: tuple[str, ...] = ()
    #: The datasets that count for the overall rank.
    datasets: tuple[str, ...] = ()

    @property
    def rule(self) -> ScoringRule:
        """The rule that turns an eraser's metrics into its score."""
        if self.product:
            return MetricProduct(self.product)
        return LeakageAndRetention(self.leakage, self.retention)

    @property
    def factors(self) -> tuple[str, ...]:
        """The labels of the metrics that the score is made of."""
        return self.rule.factors


class FindingRecord(_Record):
    """What a finder's result records beyond an eraser's.

    Each of its scores has a part for every test set and group, named "TEST SET | GROUP".
    """

    #: The dataset's label without the encoder, which is also the name of its own test set.
    dataset: str
    encoder: str
    #: The sort of encoder, such as "encoder", "decoder" or "embedding".
    model_type: str
    pooling: str
    #: The finder's label without the number of labels.
    finder: str
    #: How many labelled rows the finder got, if not all.
    labels: int | None
    needs_labels: bool
    #: Each group's share of the train rows.
    shares: dict[str, float]
    #: A paper's numbers, by metric. "METRIC (T)" is for transfer to this dataset.
    published: dict[str, float]


class Result(_Record):
    """The scores of one cell, with all that is needed to rank them and to run the cell again."""

    format: Literal[1] = 1
    suite: str
    suite_role: SuiteRole | None = None
    profile: str
    protocol: int
    dataset: DatasetRecord
    #: The method. The stored name is `eraser`, even if the method is a finder.
    eraser: MethodRecord
    seed: int
    #: None, like `fit_key`, if the dataset was not loaded.
    data: DataRecord | None
    #: A hash of all that changes the fit.
    fit_key: str | None
    #: A hash of the output of the one fit that all its scores come from.
    output: str | None = None
    scores: list[Score]
    ranking: Ranking | None = None
    #: The built-in attackers that the run left out.
    missing_attackers: tuple[str, ...] = ()
    #: The suite's paper. To save room, only the control's results have it if there is a control.
    paper: Paper | None = None
    #: The cap on rows, if a flag replaced the profile's.
    resized_to: int | None = None
    #: The eraser was fitted without one class, whose test rows are the queries.
    withholds_class: bool = False
    #: Set if `eraser` describes a finder.
    finding: FindingRecord | None = None
    #: Whether a model that was trained on the input can read the output.
    same_space: bool | None = None
    #: The bytes of the arrays in the saved eraser, which serving it must hold and multiply.
    saved_bytes: int | None = None
    #: Package versions, hardware, device and threads.
    environment: dict[str, Any]
    #: When the cell finished, in ISO 8601 and UTC.
    finished: str

    @property
    def series(self) -> Series:
        """The settings that another result must share to meet this one in a table."""
        return Series(self.suite, self.profile, self.protocol, self.withholds_class)

    @property
    def cell_id(self) -> tuple[Any, ...]:
        """A key that is equal for two results of the same cell, which replace each other."""
        labels = self.dataset.label, self.eraser.label
        return *self.series, self.resized_to, *labels, self.is_of_finder, self.seed

    @property
    def cell(self) -> str:
        """The cell's name in messages."""
        return f"{self.eraser.label} on {self.dataset.label}, seed {self.seed}"

    @property
    def dataset_entry(self) -> str:
        """The dataset's label as a suite or a flag gives it, without the series' mark."""
        return self.dataset.label.removesuffix(self.series.mark)

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the libraries that computed the result."""
        return dict(self.environment.get("versions", {}))

    @property
    def rerun_fault(self) -> str:
        """Why a later run did not replace the scores, if one tried to."""
        return next((score.rerun_fault for score in self.scores if score.rerun_fault), "")

    @property
    def is_on_own_data(self) -> bool:
        """Whether the data is a user's own, and no dataset plugin."""
        return self.dataset.name == OWN_DATA

    @property
    def is_of_finder(self) -> bool:
        """Whether the method is a finder, and no eraser."""
        return self.finding is not None

    @property
    def is_of_control(self) -> bool:
        """Whether the method is the control that the suite's ranking compares erasers with."""
        return self.ranking is not None and self.eraser.label == self.ranking.control

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        """The cell's status: "failed" if any metric failed, or else "ok" if any has a value."""
        return overall_status({score.status for score in self.scores})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        """Why the cell failed or was skipped."""
        return next((score.reason for score in self.scores if score.status == self.status), "")


def require_some(results: Sequence[Result]) -> None:
    """Raise an InputError with the cells' reasons, if there are results and none has a value."""
    if results and not any(result.status == "ok" for result in results):
        reasons = dict.fromkeys(result.reason for result in results)
        raise InputError("\n  ".join(["No cell could run.", *reasons]))
