"""`run`, `tune` and `study`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from erasebench.cli import options, presenting
from erasebench.cli.options import ENTRY, EXISTING_FILE, FILE, FOLDER, OUT, flag
from erasebench.cli.presenting import Form
from erasebench.cli.printing import command, data_flags, end_cells, plugin_faults, report_of, show
from erasebench.errors import InputError
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.ranking.table import Table
    from erasebench.workflows.run import Run


@click.command()
@options.suite
@options.entries("eraser", "dataset", "metric", "attacker")
@flag(
    "--against",
    "Rank new erasers among these results, on their datasets and with their settings. `published` "
    "stands for those that come with erasebench.",
    Path,
    "PLACE",
)
@presenting.options()
@options.budget
@options.keep_space
@options.report
@options.profile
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
def run(dry_run: bool, report: Path | None, **flags: Any) -> None:
    """Run a suite, and print its paper's table and one ranking.

    With --data, rank the erasers on your own file, and recommend one.
    """
    from erasebench.planning.request import Request
    from erasebench.workflows import run as workflow
    from erasebench.workflows.leaderboard import COLUMNS

    form, source = Form.taken_from(flags), click.get_current_context().get_parameter_source
    usual = [each for each in ("profile", "first_seed") if source(each) == ParameterSource.DEFAULT]
    request = Request.of(**flags | dict.fromkeys(usual))
    if report and (request.data is None or request.shard or dry_run):
        raise InputError("--report is for a whole run on --data. For a suite, give --format html.")
    if wanted := report_of(report):
        wanted.require_usable(request.data, request.columns.labels)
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
    # What was asked for by name must be seen, and a summary would not show it.
    in_detail = request.data or request.metrics or request.sweep or form.form in ("csv", "html")
    layout = form.layout or ("details" if in_detail else "summary")
    if layout == "paper" and done.results and not any(each.data for each in done.results):
        layout = "summary"  # So that the error is about the data, and not about the layout.
    board, lines = done.board(layout, paper_values=form.paper_values), []
    if layout != "details":
        lines.append(done.skipped(COLUMNS))
        if any(each.data for each in (*done.results, *done.rivals)):
            lines.append(f"Full report: {done.write_report(board)}")
    if (
        request.against
        and form.form == "terminal"
        and any(e.data for e in done.results or done.rivals)
    ):
        lines.append("For LaTeX, run this again with --format tex --bib references.bib")
    if request.data:
        lines.append(_advice(done, board.details))
    form.show(board, "\n".join(filter(None, lines)))
    if wanted and any(each.status == "ok" for each in done.results):
        with plugin_faults("The report"):
            done.report_on(board.details, wanted)
    if done.results or not done.rivals:
        end_cells(done.results, request.out)


def _advice(done: "Run", tables: "list[Table]") -> str:
    from erasebench.render.terminal import paragraphs
    from erasebench.workflows.run import entry_for_fit

    request, (sentences, cell) = done.setup.request, done.recommendation(tables)
    if cell is None:
        return paragraphs(sentences)
    same = data_flags(request) | {"suite": request.suite, "plugin": request.plugins}
    same["profile"] = None if request.profile == "quick" else request.profile
    same |= {"seed": request.first_seed or None, "eraser": entry_for_fit(cell).label}
    fit = command("fit", same | {"out": "eraser.safetensors"})
    return f"{paragraphs(sentences)}\nTo ship it:\n{fit}"


@click.command()
@options.suite
@options.entries("eraser", "dataset")
@flag("--trials", "For each eraser and dataset.", click.IntRange(min=2), default=12)
@flag(
    "--fit-seconds",
    "End an eraser's trials on a dataset once its fits have taken this long.",
    click.IntRange(min=1),
)
@options.max_leakage("Maximise retention within this leakage, and not the score.")
@options.max_rows
@options.profile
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
        # On the user's own data, no other seed's test rows are untouched by the search.
        same["first_seed"] = request.first_seed or None
        click.echo(f"\nTo score them on test rows:\n{command('run', same)}")
    if any(not each.best and each.trials[0].status == "failed" for each in tuned.searches):
        raise click.exceptions.Exit(1)
    if not tuned.path:
        raise InputError("No trial had a rank, for the reasons above. Nothing was written.")


@click.command()
@click.argument("name", metavar=f"{ENTRY}|FILE")
@options.count("--seeds", 1, "How many seeds, if not the study's own: mostly 3.")
@options.jobs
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
