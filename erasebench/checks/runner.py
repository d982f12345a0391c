"""Find the classes that the user wants checked, and run the checks of their contracts.

A class's *role* is the sort of plugin that it is, such as "eraser". Its *contract* is the set of
rules for that role. The registry lists each class that a plugin provides as an *offer*, whose
`item` is the class.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from erasebench.checks.attacker_checks import attacker_checks
from erasebench.checks.check import Check, CheckResult
from erasebench.checks.dataset_checks import dataset_checks
from erasebench.checks.eraser_checks import eraser_checks
from erasebench.checks.finder_checks import finder_checks
from erasebench.checks.metric_checks import metric_checks
from erasebench.contracts import parameters
from erasebench.contracts.declarations import check_declaration, role_of
from erasebench.contracts.wrapping import WRAPPED_PARAMETER, is_wrapper
from erasebench.errors import InputError
from erasebench.planning.argument_types import Location, Locations, as_paths
from erasebench.planning.components import RUNNER_PARAMETERS, wrapped_entry
from erasebench.registry import Registry
from erasebench.text.entries import parse_entry

# Each function takes a class and the values of its parameters, and yields that class's checks.
_CHECKS_BY_ROLE: dict[Any, Callable[[Any, dict[str, Any]], Iterable[Check]]] = {
    "eraser": eraser_checks,
    "dataset": dataset_checks,
    "metric": metric_checks,
    "attacker": attacker_checks,
    "finder": finder_checks,
}


def check(target: type | Location, /, *, plugins: Locations = (), **params: object) -> None:
    """Raise `AssertionError` unless `target` passes `erasebench check`. Call it in a test.

    `target` is the class of an eraser, dataset, metric, attacker or finder, an installed one's
    name, or a plugin file. `params` are given to its constructor, and `plugins` are further files
    to load. This function also raises if every check had to be skipped.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    results = list(run_checks(target, as_paths(plugins), params))
    failures = [result for result in results if result.status == "FAILED"]
    if failures:
        raise AssertionError("\n".join(str(result) for result in failures))
    if not any(result.status == "ok" for result in results):
        raise AssertionError("\n".join(str(result) for result in results))


def run_checks(
    target: type | str | PathLike[str], plugins: Iterable[Path], params: Mapping[str, Any]
) -> Iterator[CheckResult]:
    """Run the checks of a class, a plugin file or a name, and yield each result as it comes.

    `plugins` are further plugin files to load, and `params` are given to each checked class.
    """
    if isinstance(target, type):
        role = role_of(target)
        if role not in _CHECKS_BY_ROLE:
            raise InputError(f"There are no checks for a {role}. Run it instead.")
        yield from _check_class(role, target, params)
    elif isinstance(target, str) and not _looks_like_path(target):
        yield from _check_name(target, plugins, params)
    else:
        yield from _check_file(Path(target), plugins, params)


def _looks_like_path(target: str) -> bool:
    """Return whether a text ends in .py or has a folder in it, and so is no plugin's name."""
    return target.endswith(".py") or Path(target).parent != Path()


def _check_name(
    target: str, plugins: Iterable[Path], params: Mapping[str, Any]
) -> Iterator[CheckResult]:
    """Check every class named `target`, which may carry parameters, as in "kram:epochs=2"."""
    entry = parse_entry(target)
    registry = Registry(plugins)
    try:
        matches = registry.find_by_name(entry.name, _CHECKS_BY_ROLE)
    except InputError as error:
        # A plugin that failed to load may be why the name is unknown.
        raise InputError(" ".join([*registry.problems, str(error)])) from None
    for role, offer in matches:
        # A wrong parameter in `target` is the caller's mistake, so `resolve` is called here to
        # raise for it, instead of a check failing later.
        not_given = parameters.defaults(offer.item).keys() - entry.parameters.keys()
        parameters.resolve(offer.item, entry.parameters, leave=not_given)
        given = _with_wrapped_eraser(offer.item, {**entry.parameters, **params}, registry)
        yield from _check_class(role, offer.item, given)


def _with_wrapped_eraser(cls: type, given: dict[str, Any], registry: Registry) -> dict[str, Any]:
    """Return the parameters, with a cheap eraser in place of any entry that is to be wrapped."""
    if not (is_wrapper(cls) and isinstance(given.get(WRAPPED_PARAMETER), str)):
        return given
    entry = wrapped_entry(cls, given)
    wrapped = registry.get("eraser", entry.name).item
    values = _with_wrapped_eraser(
        wrapped, {**wrapped.check_parameters, **entry.parameters}, registry
    )
    return given | {WRAPPED_PARAMETER: wrapped(**parameters.resolve(wrapped, values))}


def _check_file(
    path: Path, plugins: Iterable[Path], params: Mapping[str, Any]
) -> Iterator[CheckResult]:
    """Check that a plugin file loads, and then every class that it offers."""
    if not path.is_file():
        raise InputError(f"{path} is no file. Name the Python file with the hooks, or a plugin.")
    registry = Registry([*plugins, path])
    offers = [
        (role, offer) for role, offer in registry.offers_of_file(path) if role in _CHECKS_BY_ROLE
    ]
    problems = registry.problems_of_file(path)
    if not problems and not offers:
        problems = ["Its hooks return no class."]
    for problem in problems:
        yield CheckResult(str(path), "loads", "FAILED", problem)
    for role, offer in offers:
        yield from _check_class(role, offer.item, params)


def _check_class(role: str, cls: type, params: Mapping[str, Any]) -> Iterator[CheckResult]:
    """Check a class's declarations and parameters, and then run the checks of its role."""
    subject = f"{role} {getattr(cls, 'name', cls.__name__)}"
    try:
        check_declaration(role, cls)
        given = {**getattr(cls, "check_parameters", {}), **params}
        # In a benchmark, the runner sets an eraser's `random_state` and `device`.
        left_to_runner = RUNNER_PARAMETERS.keys() - given.keys() if role == "eraser" else ()
        values = parameters.resolve(cls, given, leave=left_to_runner)
    except InputError as error:
        yield CheckResult(subject, "declaration", "FAILED", str(error))
        return
    for contract_check in _CHECKS_BY_ROLE[role](cls, values):
        result = contract_check.run(subject)
        yield result
        if contract_check.is_prerequisite and result.status != "ok":
            return  # The others would only fail for the same reason.
