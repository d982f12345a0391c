"""`run`, `audit` and `load`: the commands, for Python."""

import sys
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from erasebench.arrays import Array, as_matrix
from erasebench.contracts import parameters
from erasebench.contracts.concept import Kind
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import load_eraser
from erasebench.errors import InputError, unknown_name
from erasebench.evaluation.machine import resolve_device
from erasebench.execution.limits import Execution, Limits
from erasebench.formats.own.objects import in_order_of, own_objects
from erasebench.formats.own.sources import Choices, Own, read_own
from erasebench.planning.components import RUNNER_PARAMETERS
from erasebench.planning.plan import make_plan, require_ranked
from erasebench.planning.suite import PROFILES, ProfileName, find_suite, read_suite
from erasebench.ranking.leaderboard import build_tables
from erasebench.ranking.observations import current_findings, observations
from erasebench.registry import Plugin, Registry
from erasebench.render.frame import as_frame
from erasebench.results.store import Store
from erasebench.text.entries import Entry, parse_entry
from erasebench.workflows.audit import audit_cell, audit_vectors, read_erased
from erasebench.workflows.preparing import plan_own, suite_for
from erasebench.workflows.run import run_cells

Location = str | PathLike[str]


def run(
    suite: Location | None = None,
    *,
    data: Any = None,
    concept: Any = None,
    kind: Kind | None = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    ignore: Sequence[str] = (),
    erasers: Sequence[str | Eraser | type[Eraser]] = (),
    datasets: Sequence[str] = (),
    metrics: Sequence[str] = (),
    attackers: Sequence[str] = (),
    finders: Sequence[str] = (),
    plugins: Sequence[Location | type] = (),
    profile: ProfileName = "quick",
    seeds: int | None = None,
    sweep: int | None = None,
    max_leakage: float | None = None,
    device: str = "cpu",
    threads: int = 1,
    jobs: int = 1,
    timeout: float | None = None,
    max_memory: float | None = None,
    scheduler: str | None = None,
    out: Location = "erasebench-out",
) -> pd.DataFrame:
    """Run a suite, or rank erasers on `data`, as `erasebench run` does.

    Args:
        data: vectors, with `concept`, `task`, `group` and `split` as one label per row; or a data
            frame or a file, with those as names of columns.
        erasers: entries such as "kram:epochs=50", or classes or instances.
        plugins: files, or classes.
        jobs: worker processes. With one and no limit, cells run in the caller's process. Otherwise
            a script needs `if __name__ == "__main__":`.
        timeout: seconds after which a cell fails.
        max_memory: gigabytes beyond which a cell fails.
        scheduler: the address of a Dask scheduler, to run the cells there.

    Returns:
        A row for each dataset and eraser, best first: `place`, `score`, and each metric's mean
        over the seeds. A cell that failed or was skipped has its `status` and `reason`. Finders get
        a row for each fit, test set, group and metric, with a `value` or the reason in `gap`.
    """
    if not isinstance(suite, str | PathLike | None) or (suite is None and data is None):
        raise InputError("Name a suite, as in run('categorical'), or give data= and concept=.")
    for name, count in {"seeds": seeds, "sweep": sweep, "threads": threads, "jobs": jobs}.items():
        if count is not None and not (isinstance(count, int) and count >= 1):
            raise InputError(f"{name} must be a whole number from 1, not {count!r}.")
    if max_leakage is not None and not 0 <= max_leakage <= 1:
        raise InputError(f"max_leakage must lie between 0 and 1, not {max_leakage!r}.")
    given = [each if isinstance(each, type) else type(each) for each in _listed(erasers)]
    sources = [*_plugins(plugins), *(each for each in given if each is not str)]
    limits = Limits(timeout, max_memory)
    needs_workers = jobs > 1 or bool(limits or scheduler)
    execution = Execution(jobs if needs_workers else 0, limits, scheduler, sources)
    registry = _registry(sources)
    choices: dict[str, Any] = {
        "erasers": [_entry(each) for each in _listed(erasers)],
        "datasets": [parse_entry(each) for each in _listed(datasets)],
        "metrics": [parse_entry(each) for each in _listed(metrics)],
        "attackers": [parse_entry(each) for each in _listed(attackers)],
        "finders": [parse_entry(each) for each in _listed(finders)],
        "seeds": seeds,
        "sweep": sweep,
        **_settings(profile, device, threads, is_remote=bool(scheduler)),
    }
    if data is None:
        cells = make_plan(read_suite(find_suite(str(suite), registry)), registry, _warn, **choices)
    else:
        own, _ = _own(data, concept, kind, task, group, split, ignore)
        chosen = suite_for(own, None if suite is None else str(suite), registry)
        cells = plan_own(own, chosen, registry, _warn, **choices)
    require_ranked(cells, max_leakage)
    results = run_cells(cells, Store(Path(out), _warn), _say, execution)
    return as_frame(build_tables(results, max_leakage), observations(current_findings(results)[0]))


def audit(
    X: Any,
    concept: Any,
    *,
    erased: Any = None,
    kind: Kind | None = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    ignore: Sequence[str] = (),
    profile: ProfileName = "quick",
    seed: int = 0,
    device: str = "cpu",
    threads: int = 1,
) -> Bunch:
    """How much of the concept attackers can read from `X`, or from `erased` if that is given.

    The data is given as for `run`. The result has the keys of `erasebench audit --json`, also as
    attributes: `leakage`, and with `erased` also `retention`, `original_leakage` and `score`.
    A figure is None if there are too few rows, and `notes` then says so.
    """
    registry = _registry([])
    own, choices = _own(X, concept, kind, task, group, split, ignore)
    suite, settings = suite_for(own, None, registry), _settings(profile, device, threads)
    cell, loaded = audit_cell(own, suite, registry, _warn, seed=seed, **settings)
    parts = loaded.split(cell)
    Z = None if erased is None else _erased(in_order_of(X, erased), own, choices)[parts.rows]
    return Bunch(**audit_vectors(cell, loaded, parts, Z).as_dict())


def load(path: Location, *, plugins: Sequence[Location | type] = ()) -> Eraser:
    """A saved eraser, ready to `transform`. `audit_` holds the audit that `erasebench fit` made.

    Its class must be installed, or be among `plugins`: files, or classes.
    """
    return load_eraser(Path(path), Registry(_plugins(plugins)))


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _plugins(plugins: Any) -> list[Plugin]:
    return [each if isinstance(each, type) else Path(each) for each in _listed(plugins)]


def _registry(plugins: Sequence[Plugin]) -> Registry:
    registry = Registry(plugins)
    for problem in registry.problems:
        _warn(problem)
    return registry


def _settings(
    profile: str, device: str, threads: int, *, is_remote: bool = False
) -> dict[str, Any]:
    if profile not in PROFILES:
        raise InputError(unknown_name("profile", profile, PROFILES))
    device = resolve_device(device, is_remote=is_remote)
    return {"profile": profile, "device": device, "threads": threads}


def _entry(eraser: Any) -> Entry:
    if isinstance(eraser, str | type):
        return parse_entry(getattr(eraser, "name", eraser))
    given = eraser.get_params(deep=False)
    own = {name: value for name, value in given.items() if name not in RUNNER_PARAMETERS}
    return Entry(eraser.name, parameters.changed(type(eraser), own))


def _own(
    data: Any, concept: Any, kind: Kind | None, task: Any, group: Any, split: Any, ignore: Any
) -> tuple[Own, Choices]:
    if concept is None:
        raise InputError("Give the labels to erase as concept=.")
    is_file = isinstance(data, str | PathLike)
    names = _listed(concept)
    has_columns = isinstance(data, pd.DataFrame) and len(names) < len(data)
    if is_file or isinstance(concept, str) or (has_columns and isinstance(names[0], str)):
        is_table = is_file or isinstance(data, pd.DataFrame)
        if not is_table or not all(
            isinstance(each, str | None) for each in (*names, task, group, split)
        ):
            raise InputError(
                "Give a file or a data frame with the names of its columns, or vectors with one "
                "label per row, but no mixture of the two."
            )
        choices = Choices(
            concept=(*names,),
            kind=kind,
            task=task,
            group=group,
            split=split,
            ignore=(*_listed(ignore),),
        )
        return read_own(Path(data) if is_file else data, choices, _say), choices
    return own_objects(data, concept, kind, task, group, split, _warn), Choices()


def _erased(erased: Any, own: Own, choices: Choices) -> Array:
    if own.rest is not None and isinstance(erased, str | PathLike | pd.DataFrame):
        source = erased if isinstance(erased, pd.DataFrame) else Path(erased)
        return read_erased(source, own, choices, _say)
    Z, count = as_matrix(erased, "erased"), len(own.rest.places if own.rest else own.data.X)
    if len(Z) != count:
        raise InputError(f"X has {count} rows, but erased has {len(Z)}. Give the same rows.")
    return Z if own.rows is None else Z[own.rows]
