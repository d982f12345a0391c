"""The commands `tune` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from erasebench.cli import options
from erasebench.cli.command_lines import command_line, data_flags
from erasebench.cli.options import ENTRY, EXISTING_FILE, FILE, FOLDER, OUT, flag
from erasebench.cli.printing import plugin_faults, report_cells_and_exit, show
from erasebench.errors import InputError

# Commands import the rest when they run, so that --help loads no numerical library.
if TYPE_CHECKING:
    from erasebench.planning.arguments import DataArguments
    from erasebench.planning.data_source import DataSource
    from erasebench.planning.request import Selection
    from erasebench.planning.suite import ProfileName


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
@options.suite_profile
@options.seed
@options.execution
@options.device
@options.threads
@options.plugins
@flag("--out", "Trials are stored in its folder tuning.", FOLDER, default=OUT)
@flag("--write", "The suite file to write, if not tuned.yaml in --out.", FILE)
@options.data()
@options.columns
def tune(
    suite: str | None,
    erasers: tuple[str, ...],
    datasets: tuple[str, ...],
    trials: int,
    fit_seconds: int | None,
    max_leakage: float | None,
    max_rows: int | None,
    profile: "ProfileName",
    seed: int,
    jobs: int | None,
    timeout: float | None,
    max_memory: float | None,
    scheduler: str | None,
    keep_fits: float | None,
    device: str,
    threads: int,
    plugins: tuple[Path, ...],
    out: Path,
    write: Path | None,
    data: Path | None,
    concept: tuple[str, ...],
    **columns: Unpack["DataArguments"],
) -> None:
    """Give each eraser the same trials, without test rows, and write a suite for `run`."""
    from erasebench.planning import arguments
    from erasebench.planning.request import Selection
    from erasebench.workflows.tune import tune as workflow
    from erasebench.workflows.tune.output import grid_tables, profile_lines, tuning_tables
    from erasebench.workflows.tune.search import SearchBudget

    source = arguments.optional_data_source(data, concept, columns)
    selection = Selection(
        suite=suite,
        plugins=plugins,
        erasers=arguments.as_entries(erasers),
        datasets=arguments.as_entries(datasets),
        finders=arguments.suite_finders(data, columns),
        encoder=arguments.suite_encoder(data, columns),
        profile=profile,
        max_rows=max_rows,
        first_seed=seed,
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
    tuned = workflow.tune(
        selection, execution, SearchBudget(trials, fit_seconds), source, write=write
    )

    if tuned.criterion:
        show(grid_tables(tuned.searches, tuned.criterion))
        if tuned.tuning:
            click.echo("\nTo keep them, put this in the suite's own file, in its paper profile:")
            click.echo(profile_lines(tuned.tuning), nl=False)
    else:
        show(tuning_tables(tuned.searches, max_leakage))
    if tuned.path:
        click.echo(
            f"\nTo score them on test rows:\n  {_run_command(tuned.path, selection, source)}"
        )
    if any(not search.best and search.trials[0].status == "failed" for search in tuned.searches):
        raise click.exceptions.Exit(1)
    if not tuned.path:
        raise InputError("No trial had a rank, for the reasons above. Nothing was written.")


def _run_command(suite: Path, selection: "Selection", source: "DataSource | None") -> str:
    """Return the command that runs the tuned suite on the data that it was tuned on."""
    from erasebench.results.paper import PAPER_PROFILE

    flags: dict[str, object] = {"suite": suite, "profile": selection.profile}
    if source:
        flags |= data_flags(source)
    elif selection.encoder:
        flags |= {"encoder": selection.encoder.model, "pooling": selection.encoder.pooling}
    if selection.profile == PAPER_PROFILE:  # Its file keeps all the suite's erasers and datasets.
        flags["dataset"] = [entry.label for entry in selection.datasets]
        flags["eraser"] = [entry.label for entry in selection.erasers]
    flags["plugin"] = selection.plugins
    flags["max_leakage"] = selection.max_leakage
    # The run must start at the search's seed. On the user's own data, another seed's test rows
    # would include rows that the search used.
    flags["first_seed"] = selection.first_seed or None
    return command_line("run", flags)


@click.command()
@click.argument("name", metavar=f"{ENTRY}|FILE")
@options.count("--seeds", "How many seeds, if not the study's own: mostly 3.", least=1)
@options.jobs
@flag(
    "--from stored",
    "Measure nothing, and use what an earlier study stored.",
    EXISTING_FILE,
    metavar="FILE",
)
@options.plugins
@options.results
def study(
    name: str,
    seeds: int | None,
    jobs: int | None,
    stored: Path | None,
    plugins: tuple[Path, ...],
    out: Path,
) -> None:
    """Run a study, print its table, and write it with a figure to the folder studies in --out.

    `erasebench list studies` names them. A FILE is a suite with a grid.
    """
    from erasebench.planning.arguments import execution_of
    from erasebench.workflows.study import study as workflow

    execution = execution_of(out=out, jobs="auto" if jobs is None else jobs)
    with plugin_faults(f"The study {name}"):
        table, results = workflow.study(
            name, execution, seeds=seeds, stored=stored, plugins=plugins
        )
    if table:
        show([table])
    if results:
        report_cells_and_exit(results, out)
