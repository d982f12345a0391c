"""`run`, `tune` and `study`"""

from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.options import ENTRY, EXISTING_FILE, FILE, FOLDER, OUT, flag
from erasebench.cli.printing import command, data_flags, end_cells, plugin_faults, show
from erasebench.errors import InputError
from erasebench.log import log


@click.command()
@options.suite
@options.entries("eraser", "dataset", "metric", "attacker")
@options.budget
@options.profile
@options.protocol
@options.max_rows
@flag("--all-pairs", "Every eraser on every dataset, in any profile.", is_flag=True)
@options.count("--seeds", 1, "How many seeds, if not the profile's.")
@options.count("--first-seed", 0, "Where the seeds start.", default=0)
@options.count("--sweep", 2, "Also run each eraser at N values of its trade-off parameter.")
@options.execution
@options.shard
@options.device
@options.threads
@options.plugins
@flag("--dry-run", "List the cells. Fit, download and write nothing.", is_flag=True)
@options.results
@options.data()
@options.columns
def run(dry_run: bool, **flags: Any) -> None:
    """Run a suite and print its leaderboards; or rank the erasers on --data, and recommend one."""
    from erasebench.planning.request import Request
    from erasebench.render.terminal import paragraphs
    from erasebench.workflows import run as workflow
    from erasebench.workflows.leaderboard import Board

    request = Request.of(**flags)
    if dry_run:
        for line in workflow.listed_cells(request):
            click.echo(line)
        return
    done = workflow.run(request)
    done.setup.registry.warned()  # Again, since progress has pushed it out of sight.
    if request.shard:  # A part has no table, since its control may be in another.
        log.info("When all shards have ended, give their folders to `erasebench leaderboard`.")
        end_cells(done.results, request.out, needs_some=False)
        return
    board = Board(done.results, request.max_leakage)
    show(board.tables, board.sheets)
    if request.data:
        sentences, entry = done.recommendation(board.tables[0])
        click.echo(f"\n{paragraphs(sentences)}")
        if entry:
            same = data_flags(request) | {"suite": request.suite, "plugin": request.plugins}
            same["profile"] = None if request.profile == "quick" else request.profile
            same |= {"protocol": flags["protocol"], "seed": request.first_seed or None}
            same["eraser"] = entry.label
            click.echo(f"To ship it:\n{command('fit', same | {'out': 'eraser.safetensors'})}")
    end_cells(done.results, request.out)


@click.command()
@options.suite
@options.entries("eraser", "dataset")
@flag("--trials", "For each eraser and dataset.", click.IntRange(min=2), default=12)
@options.max_leakage("Maximise retention within this leakage, and not the score.")
@options.max_rows
@options.profile
@options.protocol
@options.seed
@options.execution
@options.device
@options.threads
@options.plugins
@flag("--out", "Trials are stored in its folder tuning.", FOLDER, default=OUT)
@flag("--write", "The suite file to write, if not tuned.yaml in --out.", FILE)
@options.data()
@options.columns
def tune(write: Path | None, **flags: Any) -> None:
    """Give each eraser the same trials, without test rows, and write a suite for `run`."""
    from erasebench.planning.request import Request
    from erasebench.workflows.tune import outcome
    from erasebench.workflows.tune import tune as workflow

    request = Request.of(**flags)
    tuned = workflow.tune(request, write)
    show([], outcome.summary(tuned.searches, request.max_leakage))
    if tuned.path:
        same = {"suite": tuned.path, "profile": request.profile, **data_flags(request)}
        same |= {"plugin": request.plugins, "max_leakage": request.max_leakage}
        # No other seed's test rows are untouched by the search.
        same |= {"first_seed": request.first_seed or None, "protocol": flags["protocol"]}
        click.echo(f"\nTo score them on test rows:\n{command('run', same)}")
    if any(not each.best and each.trials[0].status == "failed" for each in tuned.searches):
        raise click.exceptions.Exit(1)
    if not tuned.path:
        raise InputError("No trial had a rank, for the reasons above. Nothing was written.")


@click.command()
@click.argument("name", metavar=f"{ENTRY}|FILE")
@options.count("--seeds", 1, "How many seeds, if not 3.")
@options.protocol
@options.count("--jobs", 0, "For a grid: as for `run`.", default=1)
@flag(
    "--from stored",
    "Measure nothing, and use what an earlier study stored.",
    EXISTING_FILE,
    metavar="FILE",
)
@options.plugins
@options.results
def study(name: str, stored: Path | None, **flags: Any) -> None:
    """Run a study, print its table, and write it with a figure to the folder studies in --out.

    `erasebench list studies` names them. A FILE is a suite with a grid.
    """
    from erasebench.workflows.study import study as workflow

    with plugin_faults(f"The study {name}"):
        sheet, results = workflow.study(name, stored, **flags)
    if sheet:
        show([], [sheet])
    if results:
        end_cells(results, flags["out"])
