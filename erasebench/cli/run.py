"""`erasebench run`"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import (
    budget_option,
    entries_option,
    machine_options,
    max_rows_option,
    open_registry,
    plugin_option,
    profile_option,
    results_option,
    say,
    stacked,
    warn,
)
from erasebench.cli.data_options import as_flags, column_options, data_option, take_choices
from erasebench.cli.execution_options import execution_options, shard_option, take_execution
from erasebench.cli.outcome import end_shard, print_recommendation, print_results, require_success
from erasebench.errors import InputError

if TYPE_CHECKING:
    from erasebench.planning.cell import Cell
    from erasebench.results.store import Store

_ROLES = ("eraser", "dataset", "metric", "attacker")


@click.command()
@click.option("--suite", metavar="NAME|FILE", help="An installed suite, or a file.")
@stacked(*map(entries_option, _ROLES))
@budget_option
@profile_option
@max_rows_option
@click.option(
    "--all-pairs", "pairs_all", is_flag=True, help="Every eraser on every dataset, in any profile."
)
@click.option(
    "--seeds", type=click.IntRange(min=1), metavar="N", help="How many seeds, if not the profile's."
)
@click.option(
    "--first-seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Where the seeds start.",
)
@click.option(
    "--sweep",
    type=click.IntRange(min=2),
    metavar="N",
    help="Also run each eraser at N values of its trade-off parameter.",
)
@execution_options
@shard_option
@machine_options
@plugin_option
@click.option("--dry-run", is_flag=True, help="List the cells. Fit, download and write nothing.")
@results_option
@data_option(required=False)
@column_options
def run(
    suite: str | None,
    data: Path | None,
    plugins: Sequence[Path],
    dry_run: bool,
    out: Path,
    max_leakage: float | None,
    shard: tuple[int, int] | None,
    **flags: Any,
) -> None:
    """Run a suite and print its leaderboards; or rank the erasers on --data, and recommend one."""
    from erasebench.downloads import dry_run as dry
    from erasebench.formats.own.sources import read_own
    from erasebench.planning.plan import make_plan, require_ranked
    from erasebench.planning.shards import shard_of
    from erasebench.planning.suite import EncoderChoice, find_suite, read_suite
    from erasebench.results.store import Store
    from erasebench.text.entries import parse_entry
    from erasebench.workflows.preparing import plan_own, suite_for
    from erasebench.workflows.run import run_cells

    columns = take_choices(flags)
    flags |= {f"{role}s": [parse_entry(text) for text in flags[f"{role}s"]] for role in _ROLES}
    execution = take_execution(flags, plugins)
    registry, store = open_registry(plugins), Store(out, warn)
    if data is not None:
        for entry in flags["erasers"]:  # Before a long read.
            registry.get("eraser", entry.name)
        with dry.dry_run() if dry_run else nullcontext():
            own = read_own(data, columns, say, registry)
        chosen = suite_for(own, suite, registry)
        cells = plan_own(own, chosen, registry, warn, **flags)
    elif strays := as_flags(vars(replace(columns, finder=(), encoder=None, pooling=None))):
        raise InputError(f"{strays[0]} describes your own file. Give that with --data.")
    elif suite is None:
        raise InputError("Give --suite NAME, or --data FILE with --concept COL.")
    else:
        if columns.pooling and not columns.encoder:
            raise InputError("--pooling goes with --encoder.")
        pooling = [columns.pooling or "mean"]
        flags["encoders"] = [
            EncoderChoice(model=each, pooling=pooling) for each in filter(None, [columns.encoder])
        ]
        flags["finders"] = [parse_entry(text) for text in columns.finder]
        cells = make_plan(read_suite(find_suite(suite, registry)), registry, warn, **flags)
    require_ranked(cells, max_leakage)
    cells = shard_of(cells, *shard) if shard else cells
    if dry_run:
        _list_cells(cells, store)
        return
    results = run_cells(cells, store, say, execution)
    for problem in registry.problems:  # Again, since progress has pushed it out of sight.
        warn(problem)
    if shard:
        end_shard(results, store)
        return
    tables = print_results(results, store, max_leakage)
    if data is not None:
        same = {"data": data, **vars(columns), "suite": suite, "plugin": plugins}
        same["profile"] = None if flags["profile"] == "quick" else flags["profile"]
        same["seed"] = flags["first_seed"] or None
        print_recommendation(tables[0], chosen, cells, results, as_flags(same))
    require_success(results)


def _list_cells(cells: Sequence["Cell"], store: "Store") -> None:
    from erasebench.downloads.dry_run import dry_run
    from erasebench.evaluation.loading import Loader
    from erasebench.evaluation.survey import Survey
    from erasebench.execution.progress import duration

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
