"""From entries to classes with every parameter decided."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from erasebench.contracts import parameters
from erasebench.contracts.declarations import description_of
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.transformers import Wrapper
from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.protocol.fingerprints import fingerprint, plain
from erasebench.protocol.objects import recorded
from erasebench.protocol.sources import file_key, source_key
from erasebench.registry import Registry, Role
from erasebench.results.result import CurvePoint
from erasebench.text.entries import Entry, parse_entry

# Parameters of an eraser that the runner sets, and the flag for each.
RUNNER_PARAMETERS = {"random_state": "--seeds", "device": "--device"}
Budgets = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Guide:
    """A finder whose activations an eraser gets in place of the labels."""

    finder: "Component"
    #: Whose groups are erased, beside those of the dataset. None: all that the finder knows.
    attributes: tuple[str, ...] | None = ()


@dataclass(frozen=True, eq=False)
class Component:
    """An eraser, dataset, metric, attacker or finder, with every parameter decided."""

    cls: Any
    #: As it was named. Its label shows only these parameters, and then the marks.
    entry: Entry
    parameters: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    #: Its place in the suite, which orders tables whatever the order of the flags.
    position: int = 0
    marks: str = ""
    #: The attackers of a metric that uses them.
    panel: tuple["Component", ...] = ()
    #: Hashes of the files that a finder reads, and how many labelled rows it gets, if not all.
    files: tuple[str, ...] = ()
    labels: int | None = None
    #: How an eraser's parameters were tuned, if they were.
    tuning: str = ""
    curve: CurvePoint | None = None
    guide: Guide | None = None
    remark: str = ""
    #: It stands for vectors that were erased elsewhere, and `source` is their hash.
    is_from_file: bool = False

    @cached_property
    def label(self) -> str:
        return self.label_with_name(None)

    def label_with_name(self, name: str | None) -> str:
        """The label, under another name if one is given."""
        return Entry(name or self.entry.name, self.entry.parameters).label + self.marks

    @property
    def revision(self) -> int:
        return int(self.cls.revision)

    @cached_property
    def values(self) -> dict[str, Any]:
        """The parameters as results record them. The source covers what a default holds."""
        usual = parameters.defaults(self.cls)
        return {k: plain(v) if v is usual[k] else recorded(v) for k, v in self.parameters.items()}

    @property
    def has_objects(self) -> bool:
        """Then no file can say how to make it again."""
        return bool(self.values != plain(self.parameters))

    @cached_property
    def version(self) -> str:
        """Covers all that changes its numbers, as far as that can be seen."""
        if self.is_from_file:
            return self.source
        code = (self.cls.name, self.revision, self.source)
        attackers = sorted(attacker.version for attacker in self.panel)
        guide = (self.guide.finder.version, self.guide.attributes) if self.guide else None
        return fingerprint(code, self.values, self.files, self.labels, attackers, guide)

    def with_helpers(self) -> Iterator["Component"]:
        yield from (self, *self.panel, *([self.guide.finder] if self.guide else []))

    def make(self, **runner_values: Any) -> Any:
        accepted = parameters.defaults(self.cls).keys() & runner_values.keys()
        return self.cls(**self.parameters, **{name: runner_values[name] for name in accepted})

    def entrant_fields(self) -> dict[str, Any]:
        """The fields of an `Entrant`."""
        return {
            "name": self.cls.name,
            "label": self.label,
            "parameters": self.values,
            "version": self.version,
            "position": self.position,
            "revision": self.revision,
        }

    def cited_fields(self) -> dict[str, Any]:
        """The fields of a `Cited`."""
        about = {"citation": str(self.cls.citation), "description": description_of(self.cls)}
        return self.entrant_fields() | about


def as_entry(given: Any) -> Entry:
    """From text, a class, or an eraser with its parameters."""
    if isinstance(given, Entry):
        return given
    if not isinstance(given, Eraser):
        return parse_entry(given.name if isinstance(given, type) else given)  # type: ignore[attr-defined]
    values = changed(type(given), given.get_params(deep=False))
    for name in values.keys() & RUNNER_PARAMETERS.keys():
        warn(f"{given.name}: the runner sets {name}, so {values.pop(name)!r} is not used.")
    return Entry(given.name, values)


def changed(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are not the defaults."""
    usual = parameters.defaults(cls)
    given = {name: value for name, value in values.items() if value is not usual[name]}
    return {k: v for k, v in given.items() if fingerprint(recorded(v)) != fingerprint(usual[k])}


def components(
    registry: Registry,
    role: Role,
    entries: Iterable[Entry],
    in_suite: Sequence[Entry] = (),
    budgets: Budgets | None = None,
) -> list[Component]:
    """In the suite's order. A finder's name may end in a number of labels, as in `cav@30`."""
    budgets, order, made = budgets or {}, [entry.name for entry in in_suite], []
    for name, budget in budgets.items():
        resolve(role, registry.get(role, name).item, budget)
    for entry in entries:
        name, at, count = entry.name.partition("@") if role == "finder" else (entry.name, "", "")
        cls = registry.get(role, name).item
        values = resolve(role, cls, {**budgets.get(name, {}), **entry.parameters})
        position = order.index(name) if name in order else len(order)
        given = {key: recorded(each, is_brief=True) for key, each in entry.parameters.items()}
        each = Component(cls, Entry(name, given), values, source_key(cls), position)
        made.append(_finder(each, count if at else None) if role == "finder" else each)
    return sorted(made, key=lambda each: (each.position, each.label))


def distinct(found: Iterable[Component], in_suite: Collection[Entry] = ()) -> list[Component]:
    """Equal parameters are one method. It goes by the suite's label, or else by the shortest."""
    found, own = list(found), {entry.label for entry in in_suite}
    kept: dict[str, Component] = {}
    for each in sorted(found, key=lambda e: (e.label not in own, len(e.label), e.label)):
        kept.setdefault(fingerprint(each.cls.name, each.values, each.labels, each.marks), each)
    return [each for each in dict.fromkeys(found) if each in kept.values()]


def resolve(role: Role, cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    reserved = RUNNER_PARAMETERS if role == "eraser" else {}
    for name in reserved.keys() & given.keys():
        raise InputError(f"{cls.name}: the runner sets {name}. Use {reserved[name]} instead.")
    values = parameters.resolve(cls, given, leave=reserved.keys())
    if issubclass(cls, Wrapper):
        cls.validate(values)
    return values


def _finder(finder: Component, count: str | None) -> Component:
    try:
        finder = replace(finder, files=tuple(map(file_key, finder.make().sources())))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if count is None:
        return finder
    if not (count.isdecimal() and int(count) > 1):
        name = f"{finder.cls.name}@{count}"
        raise InputError(f"In {name!r}, write a number of labels from 2 after the @.")
    if not finder.cls.needs_labels:
        raise InputError(f"{finder.cls.name} uses no labels. Leave out the @{count}.")
    return with_labels(finder, int(count))


def with_labels(finder: Component, count: int) -> Component:
    entry = replace(finder.entry, name=f"{finder.cls.name}@{count}")
    return replace(finder, entry=entry, labels=count)
