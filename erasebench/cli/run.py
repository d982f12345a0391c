"""The command `run`, which computes cells: each is one method on one dataset with one seed."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from erasebench.cli import options
from erasebench.cli.command_lines import command_line, data_flags, requested_report, was_typed
from erasebench.cli.options import flag
from erasebench.cli.output import Output, output_options
from erasebench.cli.printing import plugin_faults, report_cells_and_exit
from erasebench.log import log

# Commands import the rest when they run, so that --help loads no numerical library.
if TYPE_CHECKING:
    from erasebench.planning.arguments import DataArguments
    from erasebench.planning.data_source import DataSource
    from erasebench.planning.request import Selection
    from erasebench.planning.suite import ProfileName
    from erasebench.workflows.leaderboard import Board
    from erasebench.workflows.recommendation import Recommendation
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
@flag(
    "--tuned",
    "Give every eraser the suite's search, and rank it at the best settings. Published searches "
    "are reused. The profile is then standard, unless you give another.",
    is_flag=True,
)
@output_options()
@options.budget
@options.keep_space
@options.report
@options.suite_profile
@flag(
    "--table tables",
    "With --profile paper: fill only this table, such as 2 or figure-4. Repeatable.",
    multiple=True,
    metavar="NAME",
)
@options.max_rows
@flag("--all-pairs", "Every eraser on every dataset, in any profile.", is_flag=True)
@options.count("--seeds", "How many seeds, if not the profile's.", least=1)
@options.count("--first-seed", "Where the seeds start.", least=0, default=0)
@options.count("--sweep", "Also run each eraser at N values of its trade-off parameter.", least=2)
@options.execution
@options.shard
@options.device
@options.threads
@options.plugins
@flag("--dry-run", "List the cells. Fit, download and write nothing.", is_flag=True)
@options.results
@options.data()
@options.columns
def run(
    suite: str | None,
    erasers: tuple[str, ...],
    datasets: tuple[str, ...],
    metrics: tuple[str, ...],
    attackers: tuple[str, ...],
    against: Path | None,
    tuned: bool,
    output_format: str,
    layout: str | None,
    details: bool,
    paper_values: bool,
    bib: Path | None,
    max_leakage: float | None,
    keep_space: bool,
    report: Path | None,
    profile: "ProfileName",
    tables: tuple[str, ...],
    max_rows: int | None,
    all_pairs: bool,
    seeds: int | None,
    first_seed: int,
    sweep: int | None,
    jobs: int | None,
    timeout: float | None,
    max_memory: float | None,
    scheduler: str | None,
    keep_fits: float | None,
    shard: tuple[int, int] | None,
    device: str,
    threads: int,
    plugins: tuple[Path, ...],
    dry_run: bool,
    out: Path,
    data: Path | None,
    concept: tuple[str, ...],
    **columns: Unpack["DataArguments"],
) -> None:
    """Run a suite, and print its paper's table and one ranking.

    With --data, rank the erasers on your own file, and recommend one.
    """
    from erasebench.planning import arguments
    from erasebench.planning.request import Selection, Shard, default_profile
    from erasebench.workflows import recommendation as recommending
    from erasebench.workflows import run as workflow
    from erasebench.workflows.against import Against

    output = Output.from_flags(output_format, layout, bib, details=details)
    source = arguments.optional_data_source(data, concept, columns)
    selection = Selection(
        suite=suite,
        plugins=plugins,
        erasers=arguments.as_entries(erasers),
        datasets=arguments.as_entries(datasets),
        metrics=arguments.as_entries(metrics),
        attackers=arguments.as_entries(attackers),
        finders=arguments.suite_finders(data, columns),
        encoder=arguments.suite_encoder(data, columns),
        is_tuned=tuned,
        profile=profile if was_typed("profile") else default_profile(is_tuned=tuned),
        tables=tables,
        max_rows=max_rows,
        seeds=seeds,
        first_seed=first_seed,
        all_pairs=all_pairs,
        sweep=sweep,
        shard=Shard(*shard) if shard else None,
        max_leakage=max_leakage,
    )
    execution = arguments.execution_of(
        out=out,
        jobs="auto" if jobs is None else jobs,
        device=device,
        threads=threads,
        timeout=timeout,
        max_memory=max_memory,
        scheduler=scheduler,
        keep_fits=keep_fits,
    )
    rivals = None
    if against:
        rivals = Against(
            against,
            profile=profile if was_typed("profile") else None,
            first_seed=first_seed if was_typed("first_seed") else None,
        )
    wanted_report = requested_report(report)
    recommending.require_usable_options(
        selection, source, wanted_report, keep_space=keep_space, is_dry_run=dry_run
    )
    if dry_run:
        for cell, action in workflow.preview(selection, execution, source, rivals):
            click.echo(f"{cell}: {action}")
        return

    finished = workflow.run(selection, execution, source, rivals)
    # Repeat any warnings about plugins, since the progress lines have pushed them out of sight.
    finished.setup.registry.warn_of_problems()
    if shard:  # A shard has no table, since the control's cells may be in another shard.
        log.info("When all shards have ended, give their folders to `erasebench leaderboard`.")
        report_cells_and_exit(finished.results, out, needs_some=False)
        return

    layout = finished.layout_for(output.format, output.layout)
    board = finished.board(layout, paper_values=paper_values)
    afterword = _afterword(finished, board, layout, output)
    if source is None:
        output.show(board, "\n".join(afterword))
    else:
        advice = recommending.recommend_eraser(finished, board.datasets, keep_space=keep_space)
        text = _advice_text(advice, source, selection, keep_space=keep_space)
        output.show(board, "\n".join([*afterword, text]))
        if wanted_report:
            with plugin_faults("The report"):
                recommending.write_report(wanted_report, finished, source, board.datasets, advice)
    if finished.results or not finished.rivals:
        report_cells_and_exit(finished.results, out)


def _afterword(finished: "Run", board: "Board", layout: str, output: Output) -> list[str]:
    """Return the lines to print below the tables.

    Unless the layout is "details", this also writes the full report to a file, which a line names.
    """
    from erasebench.workflows.leaderboard import COLUMNS
    from erasebench.workflows.skipped import skipped_line

    lines = []
    if layout != "details":
        skipped = skipped_line(finished, COLUMNS)
        if skipped:
            lines.append(skipped)
        if any(result.data for result in (*finished.results, *finished.rivals)):
            lines.append(f"Full report: {finished.write_full_report(board)}")
    has_tables = any(result.data for result in finished.results or finished.rivals)
    if finished.rivals and has_tables and output.format == "terminal":
        lines.append("For LaTeX, run this again with --format tex --bib references.bib")
    return lines


def _advice_text(
    advice: "Recommendation", source: "DataSource", selection: "Selection", *, keep_space: bool
) -> str:
    """Return the recommendation, with the command that fits that eraser, or searches for one."""
    from erasebench.render.terminal import paragraphs

    text = paragraphs([*advice.sentences, *advice.price.text_lines()])
    if advice.entry is None and not advice.needs_search:
        return text
    flags = {
        **data_flags(source),
        "suite": selection.suite,
        "plugin": selection.plugins,
        "profile": None if selection.profile == "quick" else selection.profile,
        "seed": selection.first_seed or None,
        "eraser": advice.entry.label if advice.entry else None,
        "max_leakage": selection.max_leakage,
        "keep_space": keep_space or None,
        "out": "eraser.safetensors",
    }
    purpose = "To search" if advice.needs_search else "To ship it"
    return f"{text}\n{purpose}:\n  {command_line('fit', flags)}"
