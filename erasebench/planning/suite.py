"""The suite file: which datasets, methods and metrics run together, and with which budgets.

The classes here are the file's sections, and their fields are its keys. docs/suite-files.md
explains them to users.

An *entry* is a plugin's name with parameters, and its *label* is the same as text, such as
`kram:epochs=50`. A *finder* is a method that estimates a concept from few labels or none.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import product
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
from erasebench.errors import InputError, newer_format_error, unknown_name
from erasebench.registry import Registry
from erasebench.results.migrations import migrated_suite
from erasebench.results.paper import PAPER_PROFILE, Paper
from erasebench.results.result import SuiteRole
from erasebench.text.entries import Entry, parse_entry
from erasebench.text.yaml_text import read_yaml

FORMAT = 1
ProfileName = Literal["quick", "standard", "full", "paper"]
PROFILES: tuple[ProfileName, ...] = get_args(ProfileName)

_Entry = Annotated[Entry, PlainValidator(parse_entry)]
_Entries = Annotated[list[_Entry], Field(min_length=1)]
_Grid = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]
_Count = Annotated[int, Field(ge=1)]


def _as_list(value: Any) -> Any:
    """Return a single name as a list of one, and anything else as it is."""
    return [value] if isinstance(value, str) else value


class _Section(BaseModel):
    """A mapping in a suite file. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, content: Any) -> Any:
        """Drop the keys that have no value, so that they get their defaults."""
        if not isinstance(content, dict):
            return content
        return {key: value for key, value in content.items() if value is not None}


class EncoderChoice(_Section):
    """A model that encodes a profile's texts, and the poolings to run it with."""

    model: str
    # Such as encoder, decoder or embedding. Breakdowns group by it.
    type: str = "other"
    pooling: Annotated[
        list[Literal["mean", "cls"]], BeforeValidator(_as_list), Field(min_length=1)
    ] = ["mean"]


class Tuning(_Section):
    """What `erasebench tune` chose, and how."""

    trials: _Count
    seed: int
    profile: ProfileName
    protocol: int
    max_rows: _Count | None = None
    max_leakage: float | None = None
    # The chosen parameters, by the dataset's label and then by the eraser's.
    parameters: dict[str, dict[str, dict[str, Any]]]
    fit_seconds: _Count | None = None
    # The number of trials of each search that `fit_seconds` stopped early, by the same keys.
    fewer_trials: dict[str, dict[str, _Count]] | None = None
    # What a grid search maximised, if the trials were the points of a grid.
    criterion: str | None = None

    def summary(self, dataset: str, eraser: str) -> str:
        """Say how the eraser's parameters for this dataset were chosen, for a table's note."""
        sample = f", from a sample of {self.max_rows:,}" if self.max_rows else ""
        rows = f"on the train and validation rows of seed {self.seed}{sample}"
        if self.criterion:
            chosen = Entry(eraser, self.parameters[dataset][eraser]).settings(", ")
            return f"{eraser} has {chosen}, the best of a grid by {self.criterion}, {rows}"
        if self.max_leakage is None:
            goal = "score"
        else:
            goal = f"retention at leakage up to {self.max_leakage:g}"
        trials = f"{self.trials} trials"
        stopped_early = (self.fewer_trials or {}).get(dataset)
        if stopped_early:
            counts = ", ".join(f"{eraser} {count}" for eraser, count in stopped_early.items())
            trials += f" (fewer where the fits took {self.fit_seconds} s: {counts})"
        return f"the best {goal} of {trials} in the {self.profile} profile, {rows}"


class TunedRanking(_Section):
    """The search that `run --tuned` gives every eraser on every dataset that counts."""

    trials: Annotated[int, Field(ge=2)]
    # A search sees the train and validation rows of a sample of this size.
    rows: _Count
    # Erasers that take part only where a flag names them.
    without: list[str] = []


class GridSearch(_Section):
    """The parameters that a paper chose by a grid search, and its measures that judge them."""

    # The metric of the paper's probe: an accuracy for classes, or a mean squared error.
    probe: _Entry
    # The metric of what an eraser keeps, from 0 to 1.
    kept: _Entry
    # The values of each parameter, by the eraser's name. Every combination is tried.
    grid: Annotated[dict[str, _Grid], Field(min_length=1)]

    @property
    def criterion(self) -> str:
        """What the search maximises, in words."""
        return f"(share of the way that {self.probe.label} moves to guessing) × {self.kept.label}"


class Profile(_Section):
    """How large a run of the suite is: its seeds, rows, pairs and training budgets."""

    seeds: _Count | None = None
    max_rows: _Count | None = None
    # The erasers to run on a dataset, if not all. The control runs on every one.
    pairings: dict[str, list[str]] = {}
    # Every eraser runs on the first of these datasets whose files are available, whatever its
    # pairings say. The same holds for any of them that --dataset names.
    everyone_on: list[str] = []
    # Erasers and datasets that run only where a flag names them.
    without: list[str] = []
    # The datasets that count for the overall rank in this profile, if not the suite's.
    ranked_on: list[str] = []
    # Parameters by the plugin's name. They apply wherever an entry does not give its own.
    erasers: dict[str, dict[str, Any]] = {}
    datasets: dict[str, dict[str, Any]] = {}
    metrics: dict[str, dict[str, Any]] = {}
    finders: dict[str, dict[str, Any]] = {}
    # Every dataset of texts runs with each of these encoders.
    encoders: list[EncoderChoice] = []
    # Finders that learn from labels also run with only so many labelled rows.
    label_counts: list[Annotated[int, Field(ge=2)]] = []
    # Only in the paper profile: what `tune` searches there, and what it chose.
    search: GridSearch | None = None
    tuning: Tuning | None = None


class RankingMetrics(_Section):
    """The metrics by which a suite ranks its erasers."""

    leakage: _Entry | None = None
    retention: _Entry | None = None
    # A weaker measure of leakage. Erasers that fool it are flagged.
    probe: _Entry | None = None
    # An upper bound on leakage. Audits add it if it is not among the suite's metrics.
    bound: _Entry | None = None
    # A second ranking goes by retention, among the erasers with at most this leakage.
    budget: Annotated[float, Field(gt=0, lt=1)] | None = None
    # A score of the suite's own: the product of these metrics, each from 0 to 1.
    product: _Entries = []
    # Further metrics that even a summary shows.
    beside: _Entries = []

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        """Refuse a ranking from which no score can be computed."""
        if not (self.product or (self.leakage and self.retention)):
            raise ValueError("give both leakage and retention, or a product of metrics.")
        if self.product and self.budget is not None:
            raise ValueError("a product of metrics takes no budget. Leave one of them out.")
        return self


class Price(_Section):
    """The metrics that say, on a user's data, what an erasure costs in the user's own terms."""

    # How well a retrained model does the task. The first that suits the task chooses erasers.
    task: list[_Entry] = []
    # How differently that model treats the concept's classes. A gap that grows gets a warning.
    gaps: list[_Entry] = []
    # What a search returns.
    search: list[_Entry] = []


class SuiteCandidate(_Section):
    """An eraser that `fit --max-leakage` tries, and the parameter that it may turn."""

    eraser: _Entry
    turn: str | None = None
    # That parameter's values where the eraser is gentlest, and where it erases most.
    ends: tuple[int | float, int | float] | None = None
    # Its output takes few values, so it is also tried under --prove.
    proves: bool = False
    # Its output can stay in the input's space, so it is also tried under --keep-space.
    in_space: bool = False
    # The parameter that takes another eraser's entry. Such a candidate serves only to turn down an
    # eraser that --eraser names.
    wraps: str | None = None

    @model_validator(mode="after")
    def _has_a_whole_dial(self) -> Self:
        """Refuse a parameter without its ends, or ends without their parameter."""
        if (self.turn is None) != (self.ends is None):
            raise ValueError("give both turn and ends, or neither.")
        return self


class Join(_Section):
    """Each eraser also runs with each of these finders' estimates in place of the labels."""

    finders: _Entries
    # The datasets on which erasers run, if not on all.
    datasets: list[str] = []


class StudyText(_Section):
    """What `erasebench study` shows beside a grid's results."""

    notes: list[str] = []
    # A paper's numbers: by the dataset's label, then the eraser's, then the metric's.
    published: dict[str, dict[str, dict[str, float]]] = {}


class Suite(_Section):
    """The content of a suite file."""

    format: Literal[1] = 1
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    # What the suite is for, beyond ranking its own datasets. The core finds suites by this.
    role: SuiteRole | None = None
    concept_kind: Kind
    # The name of the concept to erase, if not each dataset's first of that kind.
    concept: str | None = None
    # The value of --goal that chooses this suite for a user's data.
    goal: str = "hide"
    # Rows with the same task label belong together, so a user's task holds classes or ids.
    matches_by_task: bool = False
    # Each dataset gets a second table, for which erasers are fitted without its last class.
    unseen_class: bool = False
    # The eraser that all others are compared with, such as `original`, which changes nothing.
    control: _Entry | None = None
    datasets: _Entries
    # The datasets that count for the overall rank, if not all that get every eraser.
    ranked_on: list[str] = []
    # Other names by which --dataset reaches the datasets.
    aliases: dict[str, str] = {}
    erasers: _Entries = []
    # Values of an eraser's parameters, by its label. The eraser runs with every combination.
    grid: dict[str, _Grid] = {}
    # What readers of an eraser's results should know, by its name.
    remarks: dict[str, str] = {}
    study: StudyText = StudyText()
    finders: _Entries = []
    join: Join | None = None
    metrics: _Entries
    # The models that try to predict the concept. The default is the built-in attackers, and
    # wherever a limit on leakage is judged, those run too.
    attackers: _Entries | None = None
    ranking: RankingMetrics | None = None
    # On a user's data with a task, this metric runs too, and recommendations go by it.
    task_metric: _Entry | None = None
    # On a user's data these metrics run too, and are shown before and after erasure.
    price: Price = Price()
    # What `fit --max-leakage` searches among, with the likeliest winner first.
    candidates: list[SuiteCandidate] = []
    # The names of quick attackers. In that search, the others meet only what these let through.
    scouts: list[str] = []
    tuned_ranking: TunedRanking | None = None
    tuning: Tuning | None = None
    # The tables of a paper that the suite reproduces.
    paper: Paper | None = None
    profiles: dict[ProfileName, Profile | None] = {}

    def profile(self, name: ProfileName) -> Profile:
        """Return the profile with this name, or an empty one if the suite does not define it."""
        return self.profiles.get(name) or Profile()

    def tuning_in(self, name: ProfileName) -> Tuning | None:
        """Return the tuned parameters that apply in a profile. The paper profile has its own."""
        return self.profile(name).tuning if name == PAPER_PROFILE else self.tuning

    @property
    def entries(self) -> list[Entry]:
        """The erasers, where one that has a grid is replaced by the grid's points."""
        return [point for entry in self.erasers for point in self.points_of(entry)]

    def points_of(self, entry: Entry) -> list[Entry]:
        """Return an entry for each combination in an eraser's grid. Without a grid there is one."""
        grid = self.grid.get(entry.label, {})
        return [
            Entry(entry.name, entry.parameters | dict(zip(grid, values, strict=True)))
            for values in product(*grid.values())
        ]

    def counted_datasets(self, name: ProfileName, unpaired: Collection[str]) -> tuple[str, ...]:
        """Return the labels of the datasets that count for the overall rank in a profile.

        They are the datasets in `ranked_on`, or else all on which the profile runs every eraser.
        A dataset that is in both `everyone_on` and `pairings` counts only if it is in `unpaired`,
        which names the datasets whose pairings are lifted in this run.
        """
        profile = self.profile(name)
        ranked_on = profile.ranked_on or self.ranked_on
        datasets_with_erasers = self.join.datasets if self.join else []

        def counts(dataset: Entry) -> bool:
            """Return whether this dataset counts for the overall rank."""
            if ranked_on and dataset.name not in ranked_on and dataset.label not in ranked_on:
                return False
            if dataset.name in profile.everyone_on and dataset.name in profile.pairings:
                return dataset.name in unpaired
            if ranked_on:
                return True
            if datasets_with_erasers and dataset.name not in datasets_with_erasers:
                return False
            return dataset.name not in profile.pairings and dataset.name not in profile.without

        return tuple(dataset.label for dataset in self.datasets if counts(dataset))


def find_suite(name_or_file: str, registry: Registry) -> Path:
    """Return the file of the installed suite with this name, or else the path that was given."""
    path = Path(name_or_file)
    is_installed = name_or_file in {plugin.name for plugin in registry.all("suite")}
    looks_like_a_path = path.is_file() or path.suffix or len(path.parts) > 1
    if looks_like_a_path and not is_installed:
        return path
    return Path(registry.get("suite", name_or_file).item)


def open_suite(suite: "str | Suite", registry: Registry) -> Suite:
    """Return the suite with this name or path. One that is already read is returned as it is."""
    return suite if isinstance(suite, Suite) else read_suite(find_suite(suite, registry))


def suite_for(goal: str, kind: Kind | None, registry: Registry) -> Suite | None:
    """Return the installed suite of erasers with this goal, preferring one for this kind.

    Return None if the choice depends on the kind of concept, and `kind` is not given.
    """
    suites = [suite for suite in _installed_suites(registry) if not suite.finders]
    with_goal = [suite for suite in suites if suite.goal == goal]
    if not with_goal:
        raise InputError(unknown_name("goal", goal, (suite.goal for suite in suites)))
    if kind is None and len({suite.concept_kind for suite in with_goal}) > 1:
        return None
    return next((suite for suite in with_goal if suite.concept_kind == kind), with_goal[0])


def suite_with_role(role: SuiteRole, registry: Registry, kind: Kind | None = None) -> Suite:
    """Return the first installed suite with this role, and with this concept kind if given."""
    for suite in _installed_suites(registry):
        if suite.role == role and kind in (None, suite.concept_kind):
            return suite
    concepts = f" for {kind} concepts" if kind else ""
    raise InputError(
        f"No installed suite has the role {role}{concepts}. Install erasebench's built-in plugins."
    )


def _installed_suites(registry: Registry) -> Iterator[Suite]:
    """Read the installed suites one at a time, with the built-in ones first."""
    for plugin in sorted(registry.all("suite"), key=lambda plugin: not plugin.built_in):
        yield read_suite(Path(plugin.item))


def read_suite(path: Path) -> Suite:
    """Read a suite file. Raise an InputError that names each mistake in it."""
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(
            f"{path} is not a suite: it needs the keys concept_kind, datasets, erasers and "
            "metrics. `erasebench info SUITE` prints one to start from."
        )
    version = content.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise newer_format_error(path, version, FORMAT)
    try:
        suite = Suite.model_validate({"name": path.stem} | migrated_suite(content, path))
    except ValidationError as error:
        mistakes = "".join(f"\n  {_explain(details)}" for details in error.errors())
        raise InputError(f"{path} is not a valid suite:{mistakes}") from None
    if not (suite.erasers or suite.finders):
        raise InputError(f"{path} is not a valid suite:\n  erasers: this key is missing. Add it.")
    if suite.finders and suite.concept_kind != "vector":
        raise InputError(
            f"{path}: finders need concept_kind: vector, with a 0 or 1 for each group."
        )
    _check_references(suite, path)
    _check_paper_keys(suite, path)
    return suite


def _check_paper_keys(suite: Suite, path: Path) -> None:
    """Raise an InputError if another profile than the paper's has a key that only it may have."""
    for name, profile in suite.profiles.items():
        if profile and name != PAPER_PROFILE and (profile.search or profile.tuning):
            raise InputError(
                f"{path}, profiles, {name}: only the paper profile takes search and tuning. For "
                "the other profiles, tuning is a key of the suite itself."
            )


def _check_references(suite: Suite, path: Path) -> None:
    """Raise an InputError if a key names a dataset, eraser or metric that the suite lacks."""

    def check(key: str, role: str, named: Iterable[str], known: Collection[str]) -> None:
        """Raise the error for this key if it names something that is not known."""
        unknown = set(named).difference(known)
        if unknown:
            raise InputError(f"{path}, {key}: {unknown_name(role, min(unknown), known)}")

    dataset_names = {entry.name for entry in suite.datasets}
    dataset_labels = {entry.label for entry in suite.datasets}
    if suite.join:
        check("join", "dataset", suite.join.datasets, dataset_names)
    check("grid", "eraser", suite.grid, {entry.label for entry in suite.erasers})
    if suite.tuned_ranking:
        eraser_names = {entry.name for entry in suite.erasers}
        check("tuned_ranking, without", "eraser", suite.tuned_ranking.without, eraser_names)
    for section in (suite, *suite.profiles.values()):
        if section:
            check("ranked_on", "dataset", section.ranked_on, dataset_names | dataset_labels)

    check("study", "dataset", suite.study.published, dataset_labels)
    eraser_labels = {entry.label for entry in (suite.control, *suite.entries) if entry}
    for by_eraser in suite.study.published.values():
        check("study", "eraser", by_eraser, eraser_labels)
        for by_metric in by_eraser.values():
            check("study", "metric", by_metric, {entry.label for entry in suite.metrics})


def _explain(error_details: ErrorDetails) -> str:
    """Return one of pydantic's errors as a line that says where the mistake is, and what to do."""
    steps = [step for step in error_details["loc"] if step != "[key]"]
    where = ", ".join(f"item {step + 1}" if isinstance(step, int) else step for step in steps)
    # The only keys that pydantic can find wrong at this depth are the names of profiles.
    if "[key]" in error_details["loc"] and len(steps) == 2:
        return unknown_name("profile", str(error_details["input"]), PROFILES)
    match error_details["type"]:
        case "extra_forbidden":
            return f"{where}: {unknown_name('key', str(steps[-1]), _keys(Suite, steps[:-1]))}"
        case "missing":
            return f"{where}: this key is missing. Add it."
        case "value_error":
            return f"{where}: {error_details['ctx']['error']}"
        case "too_short":
            return f"{where}: the list is empty. Name at least one."
        case "list_type":
            return f"{where}: {error_details['input']!r} should be a list, as in [first, second]."
        case "dict_type" | "model_type":
            return f"{where}: {error_details['input']!r} should be a mapping, as in {{key: value}}."
    return f"{where}: {error_details['msg'].replace('Input', repr(error_details['input']), 1)}."


def _keys(annotation: Any, steps: list[Any]) -> list[str]:
    """Return the valid keys of the section at this path of keys and indices within a type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return _keys(fields[steps[0]].annotation, steps[1:]) if steps else list(fields)
    # A list or a dict takes one step of the path. A union or an Annotated takes none.
    remaining = steps[1:] if get_origin(annotation) in (list, dict) else steps
    return [key for member in get_args(annotation) for key in _keys(member, remaining)]
