"""Find a study, measure it or read what it stored, and write its table and figure.

A study is either a plugin that measures by itself, or a suite file with a grid of parameters, whose
cells the runner computes. A *cell* is one eraser on one dataset with one seed. An *entry* is a name
with parameters. A study's *measurements* are its stored records, from which its table is made.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from erasebench.contracts.declarations import summary_of
from erasebench.contracts.study import Study
from erasebench.errors import InputError
from erasebench.evaluation.machine import environment, limited_threads
from erasebench.files import file_name, require_writable
from erasebench.log import log, warn
from erasebench.planning.components import resolve
from erasebench.planning.request import Execution, Selection
from erasebench.planning.suite import read_suite
from erasebench.registry import Plugin, Registry
from erasebench.render.table import Table
from erasebench.results.measurements import (
    ENDING,
    Measurements,
    read_measurements,
    write_measurements,
)
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Result
from erasebench.text.entries import Entry, parse_entry
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup
from erasebench.workflows.study.ablation import Ablation
from erasebench.workflows.study.output import study_table, write_study


class StudyOutput(NamedTuple):
    """What a study gives."""

    #: None if no cell of a grid has a score.
    table: Table | None
    #: The results of a grid's cells. Any other study has none.
    results: list[Result]


class _NamedStudy(NamedTuple):
    """A study with the name and parameters that it goes by, and the line that describes it."""

    entry: Entry
    study: Study
    summary: str


def study(
    name: str,
    execution: Execution,
    *,
    seeds: int | None = None,
    stored: Path | None = None,
    plugins: Sequence[Plugin] = (),
) -> StudyOutput:
    """Run the study, and write its files to the subfolder studies of the results folder.

    `seeds` is how many seeds to run, if not the study's usual number. With `stored`, nothing is
    measured, and that file's measurements are used.
    """
    registry = Registry(plugins).warn_of_problems()
    measured = read_measurements(stored) if stored else None
    entry, chosen, summary = _find(name, registry, measured)
    if execution.workers.jobs > 1 and (measured or not isinstance(chosen, Ablation)):
        warn("--jobs has no effect, since only a grid's cells run in workers.")
    if measured and seeds:
        warn("--seeds has no effect, since --from measures nothing.")
    stem = execution.out / "studies" / file_name(entry.label)
    require_writable(stem.parent)

    results: list[Result] = []
    keeps_earlier_files = False
    if measured is None:
        seeds = seeds or chosen.usual_seeds
        if isinstance(chosen, Ablation):
            results = _run_grid(chosen, seeds, execution, registry, plugins)
            if not any(result.status == "ok" for result in results):
                return StudyOutput(table=None, results=results)
            records = list(chosen.records(results))
        else:
            records = _measure(chosen, seeds)
        measured = Measurements(
            study=entry.name,
            parameters=entry.parameters,
            protocol=PROTOCOL,
            environment=environment("cpu", threads=1),
            records=records,
        )
        path = Path(f"{stem}{ENDING}")
        keeps_earlier_files = _would_lose_scores(path, results)
        if not keeps_earlier_files:
            write_measurements(path, measured)
            log.info(f"Measured. `--from {path}` makes the table and figure again.")

    if isinstance(chosen, Ablation):
        summary += f" Protocol {measured.protocol}."
    table = study_table(chosen, summary, measured)
    if keeps_earlier_files:
        warn(
            f"{stem}.* stay as an earlier run wrote them, since they have scores that this run "
            "could not compute. To replace them anyway, delete them."
        )
    else:
        write_study(chosen, table, measured, stem)
        log.info(f"The study's files are {stem}.*")
    return StudyOutput(table, results)


def _run_grid(
    ablation: Ablation,
    n_seeds: int,
    execution: Execution,
    registry: Registry,
    plugins: Sequence[Plugin],
) -> list[Result]:
    """Compute the cell of each point of the grid with each seed, and return their results."""
    # The erasers are named, so that no installed one joins in.
    erasers = tuple(ablation.suite.entries)
    selection = Selection(erasers=erasers, seeds=n_seeds, plugins=tuple(plugins))
    setup = Setup(selection, registry, ablation.suite, execution.hardware)
    return Runner(setup, execution).run(setup.cells())


def _would_lose_scores(path: Path, results: Sequence[Result]) -> bool:
    """Return whether the file at `path` has a value that failed or was skipped in `results`."""
    unfinished = set()
    for result in results:
        for score in result.scores:
            if not score.is_final:
                unfinished.add(
                    (result.dataset.label, result.eraser.entry, result.seed, score.label)
                )
    try:
        earlier = read_measurements(path).records
    except InputError:  # There are none, or they are damaged.
        return False
    for record in earlier:
        key = tuple(record.get(field) for field in ("dataset", "eraser", "seed", "metric"))
        if record.get("status") == "ok" and key in unfinished:
            return True
    return False


def _find(name: str, registry: Registry, stored: Measurements | None) -> _NamedStudy:
    """Return the installed study of this name, or else the study in the suite file at that path."""
    path = Path(name)
    if path.suffix == ".py":
        raise InputError(f"Name the study, and give its file as `--plugin {name}`.")
    is_file = path.is_file() or path.suffix in (".yaml", ".yml")
    if is_file and not registry.has("study", name):
        return _from_suite_file(path, stored)

    entry = parse_entry(name)
    installed = registry.get("study", entry.name).item
    if isinstance(installed, type):
        return _from_class(installed, entry, stored)
    if entry.parameters:
        raise InputError(
            f"{entry.name} is a suite file, and takes no parameters. Save it with `erasebench "
            f"info {entry.name} > mine.yaml`, and edit its grid."
        )
    return _from_suite_file(installed, stored)


def _from_class(cls: type, requested: Entry, stored: Measurements | None) -> _NamedStudy:
    """Make the study plugin, with the requested parameters or those of stored measurements."""
    entry = _as_stored(requested, stored)
    parameters = resolve("study", cls, entry.parameters)
    if resolve("study", cls, entry.parameters | requested.parameters) != parameters:
        raise InputError(
            f"The measurements are of {entry.label}, and not of {requested.label}. Name the study "
            "without parameters, or leave out --from."
        )
    return _NamedStudy(entry, cls(**parameters), summary_of(cls))


def _from_suite_file(path: Path, stored: Measurements | None) -> _NamedStudy:
    """Read a suite file that has a grid of parameters, as a study."""
    suite = read_suite(path)
    if not suite.grid or suite.finders:
        raise InputError(
            f"{path} needs a grid of erasers and no finders, as in "
            "`grid: {NAME: {KEY: [1, 2]}}`. Other suites are for `erasebench run`."
        )
    return _NamedStudy(_as_stored(Entry(suite.name), stored), Ablation(suite), suite.description)


def _as_stored(entry: Entry, stored: Measurements | None) -> Entry:
    """Return the entry with the parameters of the stored measurements, if there are any."""
    if stored is None:
        return entry
    if stored.study != entry.name:
        raise InputError(f"The measurements are from the study {stored.study}. Name that one.")
    return Entry(entry.name, stored.parameters)


def _measure(chosen: Study, n_seeds: int) -> list[dict[str, Any]]:
    """Run a study plugin with each seed, and return its records with the seed added."""
    records: list[dict[str, Any]] = []
    for seed in range(n_seeds):
        log.info(f"Seed {seed + 1} of {n_seeds}.")
        with limited_threads(1):
            for record in chosen.measure(seed):
                if not isinstance(record, Mapping):
                    raise InputError(
                        f"{chosen.name} gave {record!r} as a record. Its `measure` must yield "
                        "mappings, as in `yield {'size': 3, 'error': 0.5}`."
                    )
                plain = {key: _as_python_integer(value) for key, value in record.items()}
                records.append(plain | {"seed": seed})
    if not records:
        raise InputError(f"{chosen.name} measured nothing. Its `measure` must yield records.")
    return records


def _as_python_integer(value: object) -> object:
    """Return a NumPy integer, which would be stored as a float, as an int. Others stay."""
    return int(value) if isinstance(value, Integral) else value
