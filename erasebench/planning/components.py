"""From entries to classes with every parameter decided."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from erasebench.contracts import parameters
from erasebench.contracts.transformers import Wrapper
from erasebench.errors import InputError
from erasebench.protocol.fingerprints import code_fingerprint, fingerprint
from erasebench.registry import Registry, Role
from erasebench.results.result import CurvePoint
from erasebench.text.entries import Entry

# Parameters of an eraser that the runner sets, and the flag for each.
RUNNER_PARAMETERS = {"random_state": "--seeds", "device": "--device"}


@dataclass(frozen=True, eq=False)
class Component:
    """An eraser, dataset, metric, attacker or finder, with every parameter decided."""

    cls: Any
    label: str
    parameters: dict[str, Any]
    #: Its place in the suite, which orders tables whatever the order of the flags.
    position: int
    #: Covers its code and parameters.
    version: str
    #: The attackers of a metric that uses them.
    panel: tuple["Component", ...] = ()
    #: How many labelled rows a finder gets, if not all.
    labels: int | None = None
    #: How an eraser's parameters were tuned, if they were.
    tuning: str = ""
    curve: CurvePoint | None = None
    remark: str = ""

    def shown(self, name: str | None) -> str:
        """The label, under another name if one is given."""
        return f"{name}{self.label.removeprefix(self.cls.name)}" if name else self.label

    def make(self, **runner_values: Any) -> Any:
        accepted = parameters.defaults(self.cls).keys() & runner_values.keys()
        return self.cls(**self.parameters, **{name: runner_values[name] for name in accepted})


def components(
    registry: Registry,
    role: Role,
    entries: Sequence[Entry],
    in_suite: Sequence[Entry],
    budgets: Mapping[str, Mapping[str, Any]],
) -> tuple[Component, ...]:
    for name, budget in budgets.items():
        resolve(role, registry.get(role, name).item, budget)
    order = [entry.name for entry in in_suite]
    made = []
    for label, entry in {entry.label: entry for entry in entries}.items():
        cls = registry.get(role, entry.name).item
        values = resolve(role, cls, {**budgets.get(entry.name, {}), **entry.parameters})
        position = order.index(entry.name) if entry.name in order else len(order)
        made.append(Component(cls, label, values, position, version_of(cls, values)))
    return tuple(sorted(made, key=lambda each: (each.position, each.label)))


def version_of(cls: Any, values: Mapping[str, Any]) -> str:
    return fingerprint(cls.name, values, code_fingerprint(cls))


def resolve(role: Role, cls: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    reserved = RUNNER_PARAMETERS if role == "eraser" else {}
    for name in reserved.keys() & given.keys():
        raise InputError(f"{cls.name}: the runner sets {name}. Use {reserved[name]} instead.")
    values = parameters.resolve(cls, given, leave=reserved.keys())
    if issubclass(cls, Wrapper):
        cls.validate(values)
    return values


def finder_components(
    registry: Registry,
    entries: Sequence[Entry],
    in_suite: Sequence[Entry],
    budgets: Mapping[str, Mapping[str, Any]],
) -> list[Component]:
    """A finder's name may end in the number of labels that it gets, as in `cav@30`."""
    made = {}
    for entry in entries:
        name, at, count = entry.name.partition("@")
        if at and not (count.isdecimal() and int(count) > 1):
            raise InputError(f"In {entry.name!r}, write a number of labels from 2 after the @.")
        [finder] = components(
            registry, "finder", [Entry(name, entry.parameters)], in_suite, budgets
        )
        try:
            files = [
                hashlib.sha256(path.read_bytes()).hexdigest() for path in finder.make().sources()
            ]
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
        finder = replace(finder, version=fingerprint(finder.version, files))
        if at and not finder.cls.needs_labels:
            raise InputError(f"{name} uses no labels. Leave out the @{count}.")
        made[entry.label] = with_labels(finder, int(count)) if at else finder
    return list(made.values())


def with_labels(finder: Component, count: int) -> Component:
    label = f"{finder.cls.name}@{count}{finder.label.removeprefix(finder.cls.name)}"
    return replace(finder, label=label, labels=count, version=fingerprint(finder.version, count))
