"""`run`, `tune` and `study`"""

from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.printing import (
    command,
    data_flags,
    end_cells,
    is_ascii_only,
    plugin_faults,
    show,
)
from erasebench.errors import InputError
from erasebench.log import log


@click.command()
@options.suite_option
@options.entries_options("eraser", "dataset", "metric", "attacker")
@options.budget_option
@options.profile_option
@options.max_rows_option
@click.option("--all-pairs", is_flag=True, help="Every eraser on every dataset, in any profile.")
@options.count_option("--seeds", 1, "How many seeds, if not the profile's.")
@options.count_option("--first-seed", 0, "Where the seeds start.", 0)
@options.count_option("--sweep", 2, "Also run each eraser at N values of its trade-off parameter.")
@options.execution_options
@options.shard_option
@options.machine_options
@options.plugin_option
@click.option("--dry-run", is_flag=True, help="List the cells. Fit, download and write nothing.")
@options.results_option
@options.data_option(required=False)
@options.column_options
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
    show(board.text("terminal", ascii_only=is_ascii_only()))
    if request.data:
        sentences, entry = done.recommendation(board.tables[0])
        click.echo(f"\n{paragraphs(sentences)}")
        if entry:
            same = data_flags(request) | {"suite": request.suite, "plugin": request.plugins}
            same["profile"] = None if request.profile == "quick" else request.profile
            same |= {"seed": request.first_seed or None, "eraser": entry.label}
            click.echo(f"To ship it:\n{command('fit', same | {'out': 'eraser.safetensors'})}")
    end_cells(done.results, request.out)


@click.command()
@options.suite_option
@options.entries_options("eraser", "dataset")
@click.option(
    "--trials", type=click.IntRange(min=2), default=12, help="For each eraser and dataset."
)
@options.max_leakage_option("Maximise retention within this leakage, and not the score.")
@options.max_rows_option
@options.profile_option
@options.seed_option
@options.execution_options
@options.machine_options
@options.plugin_option
@click.option(
    "--out",
    type=options.FOLDER,
    default="erasebench-out",
    help="Trials are stored in its folder tuning, and reused from there.",
)
@click.option(
    "--write", type=options.FILE, help="The suite file to write, if not tuned.yaml in --out."
)
@options.data_option(required=False)
@options.column_options
def tune(write: Path | None, **flags: Any) -> None:
    """Give each eraser the same trials, without test rows, and write a suite for `run`."""
    from erasebench.planning.request import Request
    from erasebench.render import terminal
    from erasebench.workflows.tune import outcome
    from erasebench.workflows.tune import tune as workflow

    request = Request.of(**flags)
    tuned = workflow.tune(request, write)
    sheets = outcome.summary(tuned.searches, request.max_leakage)
    show(terminal.render([], sheets, ascii_only=is_ascii_only()))
    if tuned.path:
        same = {"suite": tuned.path, "profile": request.profile, **data_flags(request)}
        same |= {"plugin": request.plugins, "max_leakage": request.max_leakage}
        # No other seed's test rows are untouched by the search.
        same["first_seed"] = request.first_seed or None
        click.echo(f"\nTo score them on test rows:\n{command('run', same)}")
    if any(not each.best and each.trials[0].status == "failed" for each in tuned.searches):
        raise click.exceptions.Exit(1)
    if not tuned.path:
        raise InputError("No trial had a rank, for the reasons above. Nothing was written.")


@click.command()
@click.argument("name", metavar=f"{options.ENTRY}|FILE")
@options.count_option("--seeds", 1, "How many seeds, if not 3.")
@options.count_option("--jobs", 0, "For a grid: as for `run`.", 1)
@click.option(
    "--from",
    "stored",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Measure nothing, and use what an earlier study stored.",
)
@options.plugin_option
@options.results_option
def study(name: str, stored: Path | None, **flags: Any) -> None:
    """Run a study, print its table, and write it with a figure to the folder studies in --out.

    `erasebench list studies` names them. A FILE is a suite with a grid.
    """
    from erasebench.render import terminal
    from erasebench.workflows.study import study as workflow

    with plugin_faults(f"The study {name}"):
        sheet, results = workflow.study(name, stored, **flags)
    if sheet:
        show(terminal.render([], [sheet], ascii_only=is_ascii_only()))
    if results:
        end_cells(results, flags["out"])
