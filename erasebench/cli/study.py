"""`erasebench study`"""

import inspect
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import (
    open_registry,
    plugin_faults,
    plugin_option,
    print_tables,
    results_option,
    say,
    warn,
)
from erasebench.cli.outcome import require_success, say_counts
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.contracts.study import Study
    from erasebench.planning.suite import Suite
    from erasebench.registry import Registry
    from erasebench.results.result import Result
    from erasebench.text.entries import Entry


@click.command()
@click.argument("name", metavar="NAME[:KEY=VALUE,...]|FILE")
@click.option("--seeds", type=click.IntRange(min=1), default=3, metavar="N", help="How many seeds.")
@click.option(
    "--jobs", type=click.IntRange(min=0), default=1, metavar="N", help="For a grid: as for `run`."
)
@click.option(
    "--from",
    "stored",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Measure nothing, and use what an earlier study stored.",
)
@plugin_option
@results_option
def study(
    name: str, seeds: int, jobs: int, stored: Path | None, plugins: Sequence[Path], out: Path
) -> None:
    """Run a study, print its table, and write it with a figure to the folder studies in --out.

    `erasebench list studies` names them. A FILE is a suite with a grid.
    """
    from erasebench.evaluation.machine import environment
    from erasebench.files import file_name, require_writable
    from erasebench.results.measurements import (
        ENDING,
        Measurements,
        read_measurements,
        write_measurements,
    )
    from erasebench.text.entries import Entry
    from erasebench.workflows.study.ablation import Ablation
    from erasebench.workflows.study.presenting import present

    registry = open_registry(plugins)
    entry, chosen, summary = _find(name, registry)
    results: list[Result] = []
    if stored:
        measurements = read_measurements(stored)
        if measurements.study != entry.name:
            raise InputError(f"{stored} is from the study {measurements.study}. Name that one.")
        entry = Entry(entry.name, measurements.parameters)
    stem = out / "studies" / file_name(entry.label)
    require_writable(stem.parent)
    with plugin_faults(f"The study {entry.name}"):
        if not stored:
            if isinstance(chosen, Ablation):
                results = _run(chosen.suite, registry, seeds, jobs, plugins, out)
                records = [*chosen.records(results)]
            else:
                records = _measure(chosen, seeds)
            measurements = Measurements(
                study=entry.name,
                parameters=entry.parameters,
                environment=environment("cpu", 1),
                records=records,
            )
            write_measurements(Path(f"{stem}{ENDING}"), measurements)
            say(f"Measured. `--from {stem}{ENDING}` makes the table and figure again.")
        print_tables([], [present(chosen, summary, measurements, stem, warn)])
    say(f"The study's files are {stem}.*")
    if results:
        require_success(results)


def _find(name: str, registry: "Registry") -> "tuple[Entry, Study, str]":
    """With the line that describes it."""
    from erasebench.planning.components import resolve
    from erasebench.planning.suite import read_suite
    from erasebench.text.entries import Entry, parse_entry
    from erasebench.workflows.study.ablation import Ablation

    path = Path(name)
    if path.suffix == ".py":
        raise InputError(f"Name the study, and give its file as `--plugin {name}`.")
    if registry.has("study", name) or not (path.is_file() or path.suffix in (".yaml", ".yml")):
        entry = parse_entry(name)
        path = cls = registry.get("study", entry.name).item
        if isinstance(cls, type):
            summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
            return entry, cls(**resolve("study", cls, entry.parameters)), summary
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
    return Entry(suite.name), Ablation(suite), suite.description


def _measure(chosen: "Study", seeds: int) -> list[dict[str, Any]]:
    from erasebench.evaluation.machine import limited_threads

    records: list[dict[str, Any]] = []
    for seed in range(seeds):
        say(f"Seed {seed + 1} of {seeds}.")
        with limited_threads(1):
            for record in chosen.measure(seed):
                if not isinstance(record, Mapping):
                    raise InputError(
                        f"{chosen.name} gave {record!r} as a record. Its `measure` must yield "
                        "mappings, as in `yield {'size': 3, 'error': 0.5}`."
                    )
                records.append({key: _plain(each) for key, each in record.items()} | {"seed": seed})
    if not records:
        raise InputError(f"{chosen.name} measured nothing. Its `measure` must yield records.")
    return records


def _plain(value: Any) -> Any:
    """A NumPy integer would be stored as a float."""
    return int(value) if isinstance(value, Integral) else value


def _run(
    suite: "Suite", registry: "Registry", seeds: int, jobs: int, plugins: Sequence[Path], out: Path
) -> "list[Result]":
    from erasebench.execution.limits import Execution, Limits
    from erasebench.planning.plan import make_plan
    from erasebench.results.store import Store
    from erasebench.workflows.run import run_cells

    # Named, so that no installed eraser joins in.
    cells = make_plan(suite, registry, warn, erasers=suite.entries, seeds=seeds)
    store = Store(out, warn)
    results = run_cells(cells, store, say, Execution(jobs, Limits(None, None), None, plugins))
    say_counts(results, store)
    if not any(result.status == "ok" for result in results):
        require_success(results)
    return results
