"""Find a study, measure it or read what it stored, and write its table and figure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from erasebench.contracts.declarations import summary_of
from erasebench.contracts.study import Study
from erasebench.errors import InputError
from erasebench.evaluation.machine import environment, limited_threads
from erasebench.files import file_name, require_writable
from erasebench.log import log, warn
from erasebench.planning.components import resolve
from erasebench.planning.request import Request
from erasebench.planning.suite import read_suite
from erasebench.registry import Registry
from erasebench.render.sheet import Sheet
from erasebench.results.measurements import (
    ENDING,
    Measurements,
    read_measurements,
    write_measurements,
)
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Result
from erasebench.text.entries import Entry, parse_entry
from erasebench.workflows.cells import run_cells
from erasebench.workflows.preparing import Setup
from erasebench.workflows.study.ablation import Ablation
from erasebench.workflows.study.presenting import sheet_of, write_study


def study(name: str, stored: Path | None, **options: Any) -> tuple[Sheet | None, list[Result]]:
    """`options` are the seeds, jobs, plugins and folder of a request.

    Returns the table, unless no cell of a grid has a score, and the results of those cells.
    """
    request = Request.of(suite=name, **options)
    registry, results = Registry(request.plugins).warned(), []
    measured = read_measurements(stored) if stored else None
    entry, chosen, summary = _find(name, registry, measured)
    if request.jobs > 1 and (measured or not isinstance(chosen, Ablation)):
        warn("--jobs has no effect, since only a grid's cells run in workers.")
    if measured and request.seeds:
        warn("--seeds has no effect, since --from measures nothing.")
    stem = request.out / "studies" / file_name(entry.label)
    seeds = request.seeds or chosen.usual_seeds
    require_writable(stem.parent)
    keeps_earlier = False
    if measured is None:
        if isinstance(chosen, Ablation):
            # Named, so that no installed eraser joins in.
            request = replace(request, erasers=(*chosen.suite.entries,), seeds=seeds)
            setup = Setup(request, registry, chosen.suite)
            results = run_cells(setup.cells(), setup)
            if not any(result.status == "ok" for result in results):
                return None, results
            records = [*chosen.records(results)]
        else:
            records = _measure(chosen, seeds)
        measured = Measurements(
            study=entry.name,
            parameters=entry.parameters,
            protocol=PROTOCOL,
            environment=environment("cpu", 1),
            records=records,
        )
        path = Path(f"{stem}{ENDING}")
        keeps_earlier = _would_lose_scores(path, results)
        if not keeps_earlier:
            write_measurements(path, measured)
            log.info(f"Measured. `--from {path}` makes the table and figure again.")
    summary += f" Protocol {measured.protocol}." if isinstance(chosen, Ablation) else ""
    sheet = sheet_of(chosen, summary, measured)
    if keeps_earlier:
        warn(
            f"{stem}.* stay as an earlier run wrote them, since they have scores that this run "
            "could not compute. To replace them anyway, delete them."
        )
    else:
        write_study(chosen, sheet, measured, stem)
        log.info(f"The study's files are {stem}.*")
    return sheet, results


def _would_lose_scores(path: Path, results: Sequence[Result]) -> bool:
    """Say whether the measurements there have a value that failed or was skipped this time."""
    unfinished = {
        (result.dataset.label, result.eraser.entry, result.seed, score.label)
        for result in results
        for score in result.scores
        if not score.is_final
    }
    try:
        earlier = read_measurements(path).records
    except InputError:  # There are none, or they are damaged.
        return False
    return any(
        tuple(map(record.get, ("dataset", "eraser", "seed", "metric"))) in unfinished
        for record in earlier
        if record.get("status") == "ok"
    )


def _find(name: str, registry: Registry, stored: Measurements | None) -> tuple[Entry, Study, str]:
    """With the line that describes it. Stored measurements bring their own parameters."""
    path = Path(name)
    if path.suffix == ".py":
        raise InputError(f"Name the study, and give its file as `--plugin {name}`.")
    if registry.has("study", name) or not (path.is_file() or path.suffix in (".yaml", ".yml")):
        entry = parse_entry(name)
        path = cls = registry.get("study", entry.name).item
        if isinstance(cls, type):
            given, entry = entry.parameters, _as_stored(entry, stored)
            values = resolve("study", cls, entry.parameters)
            if resolve("study", cls, entry.parameters | given) != values:
                raise InputError(
                    f"The measurements are of {entry.label}, and not of {name}. Name the study "
                    "without parameters, or leave out --from."
                )
            return entry, cls(**values), summary_of(cls)
        if entry.parameters:
            raise InputError(
                f"{entry.name} is a suite file, and takes no parameters. Save it with `erasebench "
                f"info {entry.name} > mine.yaml`, and edit its grid."
            )
    suite = read_suite(path)
    if not suite.grid or suite.finders:
        raise InputError(
            f"{path} needs a grid of erasers and no finders, as in "
            "`grid: {NAME: {KEY: [1, 2]}}`. Other suites are for `erasebench run`."
        )
    return _as_stored(Entry(suite.name), stored), Ablation(suite), suite.description


def _as_stored(entry: Entry, stored: Measurements | None) -> Entry:
    if stored and stored.study != entry.name:
        raise InputError(f"The measurements are from the study {stored.study}. Name that one.")
    return Entry(entry.name, stored.parameters) if stored else entry


def _measure(chosen: Study, seeds: int) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    for seed in range(seeds):
        log.info(f"Seed {seed + 1} of {seeds}.")
        with limited_threads(1):
            for record in chosen.measure(seed):
                if not isinstance(record, Mapping):
                    raise InputError(
                        f"{chosen.name} gave {record!r} as a record. Its `measure` must yield "
                        "mappings, as in `yield {'size': 3, 'error': 0.5}`."
                    )
                # A NumPy integer would be stored as a float.
                pairs: Any = record.items()
                whole = {key: int(each) for key, each in pairs if isinstance(each, Integral)}
                records.append({**record, **whole, "seed": seed})
    if not records:
        raise InputError(f"{chosen.name} measured nothing. Its `measure` must yield records.")
    return records
