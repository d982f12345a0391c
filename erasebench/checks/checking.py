"""Test a plugin against the contract."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from erasebench.checks.eraser_checks import eraser_checks
from erasebench.checks.other_checks import (
    attacker_checks,
    dataset_checks,
    finder_checks,
    metric_checks,
)
from erasebench.checks.samples import Check
from erasebench.contracts import parameters
from erasebench.contracts.declarations import check_declaration, role_of
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, describe, place_of
from erasebench.evaluation.machine import limited_threads
from erasebench.planning.components import RUNNER_PARAMETERS
from erasebench.registry import Registry, Role
from erasebench.text.entries import parse_entry

_CHECKS: dict[Any, Callable[[Any, dict[str, Any]], Iterable[Check]]] = {
    "eraser": eraser_checks,
    "dataset": dataset_checks,
    "metric": metric_checks,
    "attacker": attacker_checks,
    "finder": finder_checks,
}


@dataclass(frozen=True)
class Finding:
    subject: str
    check: str
    status: Literal["ok", "skipped", "FAILED"]
    #: What went wrong, and how to fix it.
    detail: str = ""

    def __str__(self) -> str:
        line = f"{self.status:8}{self.subject}: {self.check}"
        return f"{line}\n{'':8}{self.detail}" if self.detail else line


def check(target: type | str | PathLike[str], /, **params: Any) -> None:
    """For a test: raise `AssertionError` unless `target` passes `erasebench check`.

    `target` is an eraser, dataset, metric, attacker or finder, an installed one's name, or a plugin
    file. `params` are given to it. It also raises if every check had to be skipped.
    """
    __tracebackhide__ = True
    found = list(findings(target, (), params))
    faults = [each for each in found if each.status == "FAILED"]
    if faults or not any(each.status == "ok" for each in found):
        raise AssertionError("\n".join(map(str, faults or found)))


def findings(
    target: type | str | PathLike[str], plugins: Iterable[Path], params: Mapping[str, Any]
) -> Iterator[Finding]:
    if isinstance(target, type):
        if role_of(target) not in _CHECKS:
            raise InputError(f"There are no checks for a {role_of(target)}. Run it instead.")
        yield from _of_class(role_of(target), target, params)
    elif isinstance(target, PathLike) or target.endswith(".py") or Path(target).parent != Path():
        yield from _of_file(Path(target), plugins, params)
    else:
        entry, registry = parse_entry(target), Registry(plugins)
        roles: list[Role] = [*_CHECKS]
        try:
            named = registry.named(entry.name, roles)
        except InputError as error:
            raise InputError(" ".join([*registry.problems, str(error)])) from None
        for role, offer in named:
            parameters.resolve(
                offer.item,
                entry.parameters,
                leave=parameters.defaults(offer.item).keys() - entry.parameters.keys(),
            )
            yield from _of_class(role, offer.item, {**entry.parameters, **params})


def _of_file(path: Path, plugins: Iterable[Path], params: Mapping[str, Any]) -> Iterator[Finding]:
    if not path.is_file():
        raise InputError(f"{path} is no file. Name the Python file with the hooks, or a plugin.")
    registry = Registry([*plugins, path])
    offers, problems = registry.of_file(path)
    offers = [(role, offer) for role, offer in offers if role in _CHECKS]
    for problem in problems if problems or offers else ["Its hooks return no class."]:
        yield Finding(str(path), "loads", "FAILED", problem)
    for role, offer in offers:
        yield from _of_class(role, offer.item, params)


def _of_class(role: str, cls: Any, params: Mapping[str, Any]) -> Iterator[Finding]:
    subject = f"{role} {getattr(cls, 'name', cls.__name__)}"
    try:
        check_declaration(role, cls)
        given = {**getattr(cls, "check_parameters", {}), **params}
        leave = RUNNER_PARAMETERS.keys() - given.keys() if role == "eraser" else ()
        values = parameters.resolve(cls, given, leave=leave)
    except InputError as error:
        yield Finding(subject, "declaration", "FAILED", str(error))
        return
    for each in _CHECKS[role](cls, values):
        finding = _run(subject, each)
        yield finding
        if each.is_basic and finding.status != "ok":
            return  # The others would only fail for the same reason.


def _run(subject: str, each: Check) -> Finding:
    try:
        with redirect_stdout(sys.stderr), limited_threads(1):
            fault = each.run()
    except Unavailable as error:
        return Finding(subject, each.name, "skipped", str(error))
    except InputError as error:
        return Finding(subject, each.name, "FAILED", str(error))
    except PLUGIN_FAULTS as error:
        fault = f"{describe(error).rstrip('.')}{place_of(error)}."
    if fault:
        return Finding(subject, each.name, "FAILED", f"{fault} Fix: {each.fix}")
    return Finding(subject, each.name, "ok")
