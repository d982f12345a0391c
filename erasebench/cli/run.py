"""`erasebench run`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import (
    Decorator,
    budget_option,
    open_registry,
    plugin_option,
    print_tables,
    say,
    warn,
)
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.running.plan import Cell
    from erasebench.running.results import Result
    from erasebench.running.store import Store


def _entries_option(role: str) -> Decorator:
    return click.option(
        f"--{role}",
        f"{role}s",
        multiple=True,
        metavar="NAME[:KEY=VALUE,...]",
        help=f"Replaces the suite's {role}s. Repeatable.",
    )


@click.command()
@click.option("--suite", required=True, metavar="NAME|FILE", help="An installed suite, or a file.")
@_entries_option("eraser")
@_entries_option("dataset")
@_entries_option("metric")
@_entries_option("attacker")
@budget_option
@click.option(
    "--profile",
    type=click.Choice(["quick", "standard", "full"]),
    default="quick",
    help="Sizes, budgets and seeds.",
)
@click.option(
    "--seeds", type=click.IntRange(min=1), metavar="N", help="How many seeds, if not the profile's."
)
@click.option("--device", default="cpu", help="For torch: cpu, cuda, cuda:N, mps or auto.")
@click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Threads per cell. Another number refits, since it changes rounding.",
)
@plugin_option
@click.option("--dry-run", is_flag=True, help="List the cells. Fit, download and write nothing.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="erasebench-out",
    help="Where results are stored, and reused from.",
)
def run(
    suite: str,
    plugins: Sequence[Path],
    device: str,
    dry_run: bool,
    out: Path,
    max_leakage: float | None,
    **choices: Any,
) -> None:
    """Run a suite and print its leaderboards."""
    from erasebench.running.entries import parse_entry
    from erasebench.running.machine import resolve_device
    from erasebench.running.plan import make_plan
    from erasebench.running.store import Store
    from erasebench.running.suite import find_suite, read_suite

    for role in ("erasers", "datasets", "metrics", "attackers"):
        choices[role] = [parse_entry(text) for text in choices[role]]
    registry = open_registry(plugins)
    chosen = read_suite(find_suite(suite, registry))
    cells = make_plan(chosen, registry, warn, device=resolve_device(device), **choices)
    if max_leakage is not None and not cells[0].is_ranked:
        raise InputError(
            "--max-leakage needs a suite with a ranking, and both of its metrics. Leave out "
            "--metric, or see `erasebench info SUITE` for the keys."
        )
    store = Store(out, warn)
    if dry_run:
        _list_cells(cells, store)
    else:
        results = _run_cells(cells, store)
        for problem in registry.problems:  # Again, since progress has pushed it out of sight.
            warn(problem)
        _conclude(results, store, max_leakage)


def _list_cells(cells: Sequence["Cell"], store: "Store") -> None:
    from erasebench.cli.progress import duration
    from erasebench.inputs.dry_run import dry_run
    from erasebench.running.loading import Loader
    from erasebench.running.survey import Survey

    with dry_run():
        jobs = Survey(store.read_all(), Loader()).jobs(cells)
    for job in jobs:
        if job.pending:
            state = f"to run, about {duration(job.expected_seconds)}"
        else:
            result = job.result()
            state = "stored" if result.status == "ok" else f"{result.status}: {result.reason}"
        click.echo(f"{job.cell}: {state}")
    seconds = sum(job.expected_seconds for job in jobs)
    estimate = f", about {duration(seconds)}" if seconds else ""
    say(f"{sum(bool(job.pending) for job in jobs)} of {len(jobs)} cells to run{estimate}.")


def _run_cells(cells: Sequence["Cell"], store: "Store") -> list["Result"]:
    from erasebench.cli.progress import RunProgress, duration
    from erasebench.reporting.spreadsheet import render_scores
    from erasebench.running.loading import Loader
    from erasebench.running.runner import run_jobs
    from erasebench.running.store import Store, write_atomically
    from erasebench.running.survey import Survey

    store.require_writable()
    loader = Loader()
    jobs = Survey(store.read_all(), loader).jobs(cells)
    pending = [job for job in jobs if job.pending]
    estimate = f", about {duration(sum(job.expected_seconds for job in pending))}" * bool(pending)
    reused = sum(job.reused is not None for job in jobs)
    say(f"{len(jobs)} cells: {reused} stored, {len(pending)} to run{estimate}.")
    try:
        with RunProgress(pending) as progress:
            return run_jobs(jobs, store, loader, progress)
    finally:
        everything = Store(store.folder, warn=lambda _: None).read_all()  # Already warned.
        write_atomically(store.folder / "scores.csv", render_scores(everything))


def _conclude(results: Sequence["Result"], store: "Store", max_leakage: float | None) -> None:
    from erasebench.reporting.leaderboard import build_tables

    print_tables(build_tables(results, max_leakage))
    statuses = [result.status for result in results]
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("ok", "skipped", "failed"))
    say(f"Cells: {counts}. The scores are in {store.folder / 'scores.csv'}.")
    for result in results:
        if result.status == "failed":
            cell = f"{result.eraser.label} on {result.dataset.label}, seed {result.seed}"
            say(f"Failed: {cell}. See {store.traceback_of(result)}")
    if "failed" in statuses:
        raise click.exceptions.Exit(1)
    if "ok" not in statuses:
        reasons = "".join(f"\n  {each}" for each in dict.fromkeys(r.reason for r in results))
        raise InputError(f"No cell could run.{reasons}")
