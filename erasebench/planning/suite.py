"""The suite file: what to run, and with which budgets."""

from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from erasebench.contracts.concept import Kind
from erasebench.errors import InputError, newer_format, unknown_name
from erasebench.registry import Registry
from erasebench.results.migrations import migrated_suite
from erasebench.results.paper import Paper
from erasebench.text.entries import Entry, parse_entry
from erasebench.text.yaml_text import read_yaml

FORMAT = 1
ProfileName = Literal["quick", "standard", "full"]
PROFILES: tuple[ProfileName, ...] = get_args(ProfileName)

_Entry = Annotated[Entry, PlainValidator(parse_entry)]
_Entries = Annotated[list[_Entry], Field(min_length=1)]
_Grid = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]
_Count = Annotated[int, Field(ge=1)]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        return {key: value for key, value in content.items() if value is not None}


class EncoderChoice(_Section):
    model: str
    # Such as encoder, decoder or embedding. Breakdowns group by it.
    type: str = "other"
    pooling: Annotated[
        list[Literal["mean", "cls"]], BeforeValidator(_as_list), Field(min_length=1)
    ] = ["mean"]


class Profile(_Section):
    seeds: _Count | None = None
    max_rows: _Count | None = None
    # The erasers to run on a dataset, if not all. The control runs on every one.
    pairings: dict[str, list[str]] = {}
    # The first of these datasets that is at hand has no pairings, nor has any that --dataset names.
    everyone_on: list[str] = []
    # Erasers and datasets that run only where a flag names them.
    without: list[str] = []
    # Parameters by name. They apply wherever an entry does not give its own.
    erasers: dict[str, dict[str, Any]] = {}
    datasets: dict[str, dict[str, Any]] = {}
    metrics: dict[str, dict[str, Any]] = {}
    finders: dict[str, dict[str, Any]] = {}
    # Every dataset of texts runs with each.
    encoders: list[EncoderChoice] = []
    # Finders that learn from labels also run with only so many labelled rows.
    label_counts: list[Annotated[int, Field(ge=2)]] = []


class RankingMetrics(_Section):
    leakage: _Entry | None = None
    retention: _Entry | None = None
    probe: _Entry | None = None
    # A score of the suite's own: the product of these metrics, each from 0 to 1.
    product: _Entries = []
    # Further metrics that even a summary shows.
    beside: _Entries = []

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        if not (self.product or (self.leakage and self.retention)):
            raise ValueError("give both leakage and retention, or a product of metrics.")
        return self


class Join(_Section):
    """Each eraser also runs with each of these finders' activations in place of the labels."""

    finders: _Entries
    # Where erasers run, if not on all.
    datasets: list[str] = []


class Tuning(_Section):
    """What `erasebench tune` chose, and how."""

    trials: _Count
    seed: int
    profile: ProfileName
    protocol: int
    max_rows: _Count | None = None
    max_leakage: float | None = None
    # By the dataset's label, and then by the eraser's.
    parameters: dict[str, dict[str, dict[str, Any]]]
    fit_seconds: _Count | None = None
    #: The number of trials of those that `fit_seconds` stopped early, by the same keys.
    fewer_trials: dict[str, dict[str, _Count]] | None = None

    def summary(self, dataset: str) -> str:
        goal = (
            "score"
            if self.max_leakage is None
            else f"retention at leakage up to {self.max_leakage:g}"
        )
        rows = f", from a sample of {self.max_rows:,}" if self.max_rows else ""
        fewer = ", ".join(f"{e} {n}" for e, n in (self.fewer_trials or {}).get(dataset, {}).items())
        cut = f" (fewer where the fits took {self.fit_seconds} s: {fewer})" if fewer else ""
        return (
            f"the best {goal} of {self.trials} trials{cut} in the {self.profile} profile, on the "
            f"train and holdout rows of seed {self.seed}{rows}"
        )


class StudyText(_Section):
    """What `erasebench study` shows beside a grid's results."""

    notes: list[str] = []
    # A paper's numbers: by the dataset's label, then the eraser's, then the metric's.
    published: dict[str, dict[str, dict[str, float]]] = {}


class Suite(_Section):
    format: Literal[1] = 1
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    concept_kind: Kind
    concept: str | None = None
    # What --goal chooses it by, for a user's data.
    goal: str = "hide"
    # Rows with the same task label belong together, so a user's task holds classes or ids.
    matches_by_task: bool = False
    # Each dataset gets a second table, for which erasers are fitted without its last class.
    unseen_class: bool = False
    control: _Entry | None = None
    datasets: _Entries
    # Other names by which --dataset reaches them.
    aliases: dict[str, str] = {}
    erasers: _Entries = []
    # By an eraser's label, the values of its parameters. It runs with every combination.
    grid: dict[str, _Grid] = {}
    # By an eraser's name, what readers of its results should know.
    remarks: dict[str, str] = {}
    study: StudyText = StudyText()
    finders: _Entries = []
    join: Join | None = None
    metrics: _Entries
    # The default is the built-in ones. Wherever a limit on leakage is judged, those run too.
    attackers: _Entries | None = None
    ranking: RankingMetrics | None = None
    # On the user's own data with a task, it is measured too, and recommendations go by it.
    task_metric: _Entry | None = None
    tuning: Tuning | None = None
    paper: Paper | None = None
    profiles: dict[ProfileName, Profile | None] = {}

    def profile(self, name: ProfileName) -> Profile:
        return self.profiles.get(name) or Profile()

    @property
    def entries(self) -> list[Entry]:
        """The erasers, with each that has a grid replaced by its points."""
        return [point for entry in self.erasers for point in self.points_of(entry)]

    def points_of(self, entry: Entry) -> list[Entry]:
        grid = self.grid.get(entry.label, {})
        return [
            Entry(entry.name, entry.parameters | dict(zip(grid, values, strict=True)))
            for values in product(*grid.values())
        ]


def find_suite(name_or_file: str, registry: Registry) -> Path:
    path = Path(name_or_file)
    installed = name_or_file in {offer.name for offer in registry.all("suite")}
    if not installed and (path.is_file() or path.suffix or len(path.parts) > 1):
        return path
    return Path(registry.get("suite", name_or_file).item)


def open_suite(suite: "str | Suite", registry: Registry) -> Suite:
    return suite if isinstance(suite, Suite) else read_suite(find_suite(suite, registry))


def suite_for(goal: str, kind: Kind | None, registry: Registry) -> Suite | None:
    """The installed one with this goal. None if that depends on the kind, and that is not given."""
    offers = sorted(registry.all("suite"), key=lambda offer: not offer.built_in)
    suites = [each for each in (read_suite(Path(e.item)) for e in offers) if not each.finders]
    if not (found := [each for each in suites if each.goal == goal]):
        raise InputError(unknown_name("goal", goal, (each.goal for each in suites)))
    if kind is None and len({each.concept_kind for each in found}) > 1:
        return None
    return next((each for each in found if each.concept_kind == kind), found[0])


def read_suite(path: Path) -> Suite:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(
            f"{path} is not a suite: it needs the keys concept_kind, datasets, erasers and "
            "metrics. `erasebench info SUITE` prints one to start from."
        )
    version = content.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise newer_format(path, version, FORMAT)
    try:
        suite = Suite.model_validate({"name": path.stem} | migrated_suite(content, path))
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        raise InputError(f"{path} is not a valid suite:{faults}") from None
    if not (suite.erasers or suite.finders):
        raise InputError(f"{path} is not a valid suite:\n  erasers: this key is missing. Add it.")
    if suite.finders and suite.concept_kind != "vector":
        raise InputError(
            f"{path}: finders need concept_kind: vector, with a 0 or 1 for each group."
        )
    tables = suite.study.published.values()
    metrics = chain(*(row for table in tables for row in table.values()))
    for key, role, named, entries in (
        ("join", "dataset", suite.join.datasets if suite.join else (), suite.datasets),
        ("grid", "eraser", suite.grid, suite.erasers),
        ("study", "dataset", suite.study.published, suite.datasets),
        ("study", "eraser", chain(*tables), filter(None, (suite.control, *suite.entries))),
        ("study", "metric", metrics, suite.metrics),
    ):
        known = {entry.name if key == "join" else entry.label for entry in entries}
        if strays := set(named) - known:
            raise InputError(f"{path}, {key}: {unknown_name(role, min(strays), known)}")
    return suite


def _explain(fault: ErrorDetails) -> str:
    steps = [step for step in fault["loc"] if step != "[key]"]
    where = ", ".join(f"item {step + 1}" if isinstance(step, int) else step for step in steps)
    if "[key]" in fault["loc"] and len(steps) == 2:
        return unknown_name("profile", str(fault["input"]), PROFILES)
    match fault["type"]:
        case "extra_forbidden":
            return f"{where}: {unknown_name('key', str(steps[-1]), _keys(Suite, steps[:-1]))}"
        case "missing":
            return f"{where}: this key is missing. Add it."
        case "value_error":
            return f"{where}: {fault['ctx']['error']}"
        case "too_short":
            return f"{where}: the list is empty. Name at least one."
        case "list_type":
            return f"{where}: {fault['input']!r} should be a list, as in [first, second]."
        case "dict_type" | "model_type":
            return f"{where}: {fault['input']!r} should be a mapping, as in {{key: value}}."
    return f"{where}: {fault['msg'].replace('Input', repr(fault['input']), 1)}."


def _keys(annotation: Any, steps: list[Any]) -> list[str]:
    """Those of the section that these steps lead to."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        rest = steps[1:] if get_origin(annotation) in (list, dict) else steps
        return [key for each in get_args(annotation) for key in _keys(each, rest)]
    fields = annotation.model_fields
    return _keys(fields[steps[0]].annotation, steps[1:]) if steps else [*fields]
