"""Turn entries such as `kram:epochs=50` into plugin classes with every parameter decided.

An *entry* is a plugin's name with the parameters that a user or a suite wrote. A *suite* lists the
entries that run together, and its *profile* may set further parameters, the *budgets*, such as a
number of epochs. A plugin's *role* says whether it is an eraser, a dataset, a metric, an attacker
or a *finder*, which is a method that estimates a concept from few labels or none.
"""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypedDict

from erasebench.contracts import parameters
from erasebench.contracts.declarations import description_of
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.transformers import TransformerEraser
from erasebench.contracts.wrapping import WRAPPED_PARAMETER, is_wrapper
from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.protocol.fingerprints import fingerprint, plain
from erasebench.protocol.objects import is_opaque, label_value, record_value
from erasebench.protocol.sources import data_file_hash, source_hash
from erasebench.registry import Registry, Role
from erasebench.results.result import CurvePoint
from erasebench.results.searches import SearchRecord
from erasebench.text.entries import Entry, parse_entry

#: The parameters of an eraser that the runner sets, and the flag that decides each.
RUNNER_PARAMETERS = {"random_state": "--seeds", "device": "--device"}
#: The parameters that a profile sets, by the plugin's name.
Budgets = Mapping[str, Mapping[str, Any]]


class EntrantFields(TypedDict):
    """The fields with which a result identifies a plugin. `Component` explains each of them."""

    name: str
    label: str
    parameters: dict[str, Any]
    #: A hash of the code and the parameters, and no version number.
    version: str
    position: int
    revision: int


class CitedFields(EntrantFields):
    """The fields with which a result identifies, cites and describes a method or dataset."""

    citation: str
    description: str


@dataclass(frozen=True)
class Guide:
    """A finder whose estimates of identity groups an eraser gets in place of the labels."""

    finder: "Component"
    #: The attributes, such as "gender", whose groups are erased beside those of the dataset.
    #: None stands for all that the finder knows.
    attributes: tuple[str, ...] | None = ()


@dataclass(frozen=True, eq=False)
class Component:
    """An eraser, dataset, metric, attacker or finder, with every parameter decided."""

    #: The plugin's class.
    cls: Any
    #: The name and the parameters that the user or the suite wrote. The label shows only these.
    entry: Entry
    #: All parameters, including the defaults and those that a profile sets.
    parameters: dict[str, Any] = field(default_factory=dict)
    #: A hash of the source code.
    source: str = ""
    #: The index in the suite's list, which orders tables whatever the order of the flags.
    position: int = 0
    #: Text that follows the entry in the label, such as " (tuned)".
    marks: str = ""

    #: For a metric: the attackers that it uses.
    panel: tuple["Component", ...] = ()

    #: For a finder: hashes of the files that it reads.
    files: tuple[str, ...] = ()
    #: For a finder: the number of labelled rows that it gets, or None for all.
    labels: int | None = None

    #: For an eraser: how its parameters were tuned, if they were.
    tuning: str = ""
    #: For an eraser in a tuned ranking: its search, and the leakage that this setting is for, if
    #: it is not for the score.
    search: SearchRecord | None = None
    tuned_for: float | None = None
    #: For an eraser: its point in a sweep of a trade-off parameter, if it is part of one.
    curve: CurvePoint | None = None
    #: For an eraser: the finder that supplies its concept, if the labels do not.
    guide: Guide | None = None
    #: For an eraser: what the suite tells readers about it.
    remark: str = ""
    #: For an eraser: it stands for vectors that were erased elsewhere, and `source` is their hash.
    is_from_file: bool = False
    #: For an eraser: the one that it wraps. `parameters` has only the text of its entry.
    wrapped: "Component | None" = None

    @cached_property
    def label(self) -> str:
        """The text that names this component in tables, such as `kram:epochs=50 (tuned)`."""
        return self.label_with_name(name=None)

    def label_with_name(self, name: str | None) -> str:
        """Return the label with `name` in place of the plugin's name. None keeps the usual name."""
        return Entry(name or self.entry.name, self.entry.parameters).label + self.marks

    @property
    def revision(self) -> int:
        """The number that the plugin's author increases whenever its results change.

        A wrapper's also rises with that of the eraser that it wraps.
        """
        of_wrapped = self.wrapped.revision - 1 if self.wrapped else 0
        return int(self.cls.revision) + of_wrapped

    @property
    def declared(self) -> Any:
        """What to read `needs_task` and other declarations from: the class, or a wrapper itself."""
        return self.make() if self.wrapped else self.cls

    @property
    def with_wrapped(self) -> list["Component"]:
        """This component, the eraser that it wraps, the one that that wraps, and so on."""
        return [self, *self.wrapped.with_wrapped] if self.wrapped else [self]

    @cached_property
    def values(self) -> dict[str, Any]:
        """All parameters as JSON data, which is how results record them."""
        defaults = parameters.defaults(self.cls)
        # A default that is an object needs no hash, since the hash of the source covers it.
        return {
            name: plain(value) if value is defaults[name] else record_value(value)
            for name, value in self.parameters.items()
        }

    @property
    def has_objects(self) -> bool:
        """Whether a given parameter is a Python object, which no suite file or result can hold."""
        return any(part.values != plain(part.parameters) for part in self.with_wrapped)

    @cached_property
    def version(self) -> str:
        """A hash of the code, revision and parameters, and those of any attackers and guide."""
        if self.is_from_file:
            return self.source
        code = (self.cls.name, self.revision, self.source)
        attackers = sorted(attacker.version for attacker in self.panel)
        guide = (self.guide.finder.version, self.guide.attributes) if self.guide else None
        return fingerprint(code, self.values, self.files, self.labels, attackers, guide)

    def with_attackers_and_guide(self) -> Iterator["Component"]:
        """Yield this component, any erasers within it, its attackers, and its guiding finder."""
        yield from self.with_wrapped
        yield from self.panel
        if self.guide:
            yield self.guide.finder

    def make(self, *, random_state: int | None = None, device: str | None = None) -> Any:
        """Return a new instance, with the given seed and device if the class takes them."""
        accepted = parameters.defaults(self.cls)
        from_runner: dict[str, Any] = {}
        if random_state is not None and "random_state" in accepted:
            from_runner["random_state"] = random_state
        if device is not None and "device" in accepted:
            from_runner["device"] = device
        if self.wrapped:
            from_runner[WRAPPED_PARAMETER] = self.wrapped.make(
                random_state=random_state, device=device
            )
        return self.cls(**(self.parameters | from_runner))

    def entrant_fields(self) -> EntrantFields:
        """Return the fields with which a result identifies this component."""
        return EntrantFields(
            name=self.cls.name,
            label=self.label,
            parameters=self.values,
            version=self.version,
            position=self.position,
            revision=self.revision,
        )

    def cited_fields(self) -> CitedFields:
        """Return the identifying fields, with the plugin's citation and description."""
        return {
            **self.entrant_fields(),
            "citation": str(self.cls.citation),
            "description": description_of(self.cls),
        }


def as_entry(given: Any) -> Entry:
    """Convert a text, a plugin class or an eraser instance to a name with parameters."""
    if isinstance(given, Entry):
        return given
    if isinstance(given, type):
        return parse_entry(given.name)  # type: ignore[attr-defined]
    if not isinstance(given, Eraser):
        return parse_entry(given)
    # Unlike `type`, `__class__` gives the eraser's own class also for a loaded eraser.
    values = non_default_parameters(given.__class__, given.get_params(deep=False))
    for name in RUNNER_PARAMETERS:
        if name in values:
            ignored = values.pop(name)
            warn(f"{given.name}: the runner sets {name}, so {ignored!r} is not used.")
    return Entry(given.name, values)


def non_default_parameters(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters in `values` that differ from the class's defaults."""
    defaults = parameters.defaults(cls)
    differing = {}
    for name, value in values.items():
        default = defaults[name]
        if value is not default and fingerprint(record_value(value)) != fingerprint(default):
            differing[name] = value
    return differing


def components(
    registry: Registry,
    role: Role,
    entries: Iterable[Entry],
    in_suite: Sequence[Entry] = (),
    budgets: Budgets | None = None,
) -> list[Component]:
    """Look up each entry's plugin and decide its parameters. Return them in the suite's order.

    Args:
        registry: The installed plugins.
        role: The sort of plugin that the entries name.
        entries: Names with parameters. A finder's name may end in a number of labels: `cav@30`.
        in_suite: The suite's own list. Entries that it lacks come last.
        budgets: Parameters that replace the plugins' defaults, unless an entry gives them.
    """
    budgets = budgets or {}
    for name, budget in budgets.items():  # Raise for a mistake, even if its plugin does not run.
        resolve(role, registry.get(role, name).item, budget)
    suite_order = [entry.name for entry in in_suite]

    def build(entry: Entry) -> Component:
        """Return the component for an entry whose name is exactly that of a plugin."""
        cls = registry.get(role, entry.name).item
        given = {**budgets.get(entry.name, {}), **entry.parameters}
        shown = dict(entry.parameters)
        wrapped = None
        if is_wrapper(cls):
            wrapped = build(wrapped_entry(cls, given))
            given[WRAPPED_PARAMETER] = _full_label(wrapped)
            if WRAPPED_PARAMETER in shown:
                shown[WRAPPED_PARAMETER] = wrapped.entry.label
        values = resolve(role, cls, given)
        shown = {name: label_value(value) for name, value in shown.items()}
        # An opaque parameter, such as a lambda, may have changed unseen, so nothing is reused.
        source = uuid.uuid4().hex if is_opaque(given) else source_hash(cls)
        if wrapped:
            _require_no_oracle(cls, wrapped.cls)
            source = fingerprint(source, wrapped.version)
        is_listed = entry.name in suite_order
        position = suite_order.index(entry.name) if is_listed else len(suite_order)
        return Component(
            cls,
            entry=Entry(entry.name, shown),
            parameters=values,
            source=source,
            position=position,
            wrapped=wrapped,
        )

    built = []
    for entry in entries:
        if role == "finder":
            name, at_sign, count = entry.name.partition("@")
            finder = _with_file_hashes(build(Entry(name, entry.parameters)))
            if at_sign:
                finder = with_labels(finder, _parse_label_count(finder, count))
            built.append(finder)
        else:
            built.append(build(entry))
    return sorted(built, key=lambda component: (component.position, component.label))


def wrapped_entry(wrapper: Any, given: Mapping[str, Any]) -> Entry:
    """Return the entry of the eraser that a wrapper's class is to wrap, under these parameters."""
    wrapped = given.get(WRAPPED_PARAMETER, parameters.defaults(wrapper)[WRAPPED_PARAMETER])
    if not isinstance(wrapped, str | Entry | Eraser):
        raise InputError(
            f"{wrapper.name} must be told which eraser to wrap. Give its entry in quotes, as in "
            f'{wrapper.name}:{WRAPPED_PARAMETER}="NAME:key=value".'
        )
    return as_entry(wrapped)


def _full_label(eraser: Component) -> str:
    """Return an eraser's entry with every parameter that is no default, also a profile's."""
    changed = non_default_parameters(eraser.cls, eraser.parameters)
    shown = {name: label_value(value) for name, value in changed.items()}
    return Entry(eraser.entry.name, shown).label


def _require_no_oracle(wrapper: Any, wrapped: Any) -> None:
    """Refuse to wrap an oracle in an eraser that is not told each row's concept."""
    if wrapped.needs_concept and not wrapper.needs_concept:
        raise InputError(
            f"{wrapper.name} cannot wrap {wrapped.name}, which needs each row's concept when it "
            "erases. Choose an eraser that is no oracle."
        )


def distinct(candidates: Iterable[Component], in_suite: Collection[Entry] = ()) -> list[Component]:
    """Drop components that only spell another one's parameters differently, and keep the order.

    Among equal components, the one whose label is `in_suite` stays, or else the shortest label's.
    """
    unique = list(dict.fromkeys(candidates))
    suite_labels = {entry.label for entry in in_suite}

    def preference(component: Component) -> tuple[bool, int, str]:
        """Return a sort key under which the best label comes first."""
        return component.label not in suite_labels, len(component.label), component.label

    best: dict[str, Component] = {}
    for component in sorted(unique, key=preference):
        meaning = fingerprint(
            component.cls.name, component.values, component.labels, component.marks
        )
        best.setdefault(meaning, component)
    return [component for component in unique if component in best.values()]


def resolve(role: Role, cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the given parameters, and return them together with the plugin's other defaults.

    An eraser's seed and device are left out, and may not be given, because each run sets them.
    """
    reserved = RUNNER_PARAMETERS if role == "eraser" else {}
    for name, flag in reserved.items():
        if name in given:
            raise InputError(f"{cls.name}: the runner sets {name}. Use {flag} instead.")
    values = parameters.resolve(cls, given, leave=reserved.keys())
    if issubclass(cls, TransformerEraser):
        cls.validate(values)
    return values


def with_labels(finder: Component, count: int) -> Component:
    """Return the finder limited to this many labelled rows, and named as in `cav@30`."""
    entry = replace(finder.entry, name=f"{finder.cls.name}@{count}")
    return replace(finder, entry=entry, labels=count)


def _with_file_hashes(finder: Component) -> Component:
    """Return the finder with hashes of the files that it reads, such as its lists of terms."""
    try:
        hashes = tuple(data_file_hash(path) for path in finder.make().sources())
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return replace(finder, files=hashes)


def _parse_label_count(finder: Component, text: str) -> int:
    """Return the number of labels that follows the @ in a finder's name, after checking it."""
    if not (text.isdecimal() and int(text) > 1):
        name = f"{finder.cls.name}@{text}"
        raise InputError(f"In {name!r}, write a number of labels from 2 after the @.")
    if not finder.cls.needs_labels:
        raise InputError(f"{finder.cls.name} uses no labels. Leave out the @{text}.")
    return int(text)
