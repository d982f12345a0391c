"""The commands for authors of methods: `new-plugin`, `check`, `export` and `score`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli import options
from erasebench.cli.options import ENTRY, FILE, FOLDER, flag
from erasebench.cli.printing import plugin_faults, report_cells_and_exit, show
from erasebench.errors import InputError

# Commands import the rest when they run, so that --help loads no numerical library.
if TYPE_CHECKING:
    from erasebench.planning.suite import ProfileName
    from erasebench.workflows.export import ExportFormat


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(["eraser", "dataset", "metric"]), default="eraser")
@flag("--out", "The folder, if not NAME.", click.Path(path_type=Path), metavar="DIR")
def new_plugin(name: str, kind: str, out: Path | None) -> None:
    """Write an installable package with a working plugin and a test."""
    from erasebench.checks.scaffold import write_plugin

    folder = out or Path(name)
    plugin_file = shlex.quote(str(write_plugin(name, kind, folder)))
    run_command = f"erasebench run --suite continuous --plugin {plugin_file} --{kind} {name}"
    install_command = shlex.join(
        [sys.executable, "-m", "pip", "install", "-e", str(folder.resolve())]
    )
    lines = [
        f"Wrote the {kind} {name}. Edit {plugin_file}, and then:",
        f"  erasebench check {plugin_file}",
    ]
    if kind == "eraser":
        lines += [
            "To see its rank among the published results:",
            f"  {run_command} --against published",
        ]
    else:
        lines.append(f"  {run_command}")
    lines += ["To use it without --plugin:", f"  {install_command}"]
    click.echo("\n".join(lines))


@click.command()
@click.argument("targets", metavar="FILE|NAME...", nargs=-1, required=True)
@options.plugins
def check(targets: Sequence[str], plugins: Sequence[Path]) -> None:
    """Test a plugin against the contract, and say how to fix what fails.

    A NAME may carry parameters, as in NAME:epochs=2. It exits with 1 if a check fails.
    """
    from erasebench.checks.runner import run_checks

    statuses: list[str] = []
    for target in targets:
        for check_result in run_checks(target, plugins, params={}):
            click.echo(check_result)
            statuses.append(check_result.status)
    passed = statuses.count("ok")
    failed = statuses.count("FAILED")
    skipped = statuses.count("skipped")
    click.echo(f"\n{passed} passed, {failed} failed, {skipped} skipped.")
    if failed:
        raise click.exceptions.Exit(1)
    if not passed:
        raise InputError("No check could run.")


@click.command()
@flag("--suite", "The suite to be ranked in.", required=True, metavar="NAME|FILE")
@click.option("--dataset", required=True, metavar=ENTRY)
@options.profile
@options.seed
@flag("--with-task", "Add task labels. The method is then ranked apart.", is_flag=True)
@click.option(
    "--format", "file_format", type=click.Choice(["csv", "parquet", "npz"]), default="csv"
)
@click.option("--out", required=True, type=FOLDER, metavar="DIR")
@options.plugins
def export(
    suite: str,
    dataset: str,
    profile: "ProfileName",
    seed: int,
    with_task: bool,
    file_format: "ExportFormat",
    out: Path,
    plugins: Sequence[Path],
) -> None:
    """Write a dataset's rows as files, for a method in another language."""
    from erasebench.workflows import export as workflow

    with plugin_faults(dataset):
        train, erase = workflow.export(
            out,
            suite=suite,
            dataset=dataset,
            profile=profile,
            seed=seed,
            with_task=with_task,
            file_format=file_format,
            plugins=plugins,
        )
    click.echo(
        f"Fit on {train}. Erase every row of {erase}, and save the vectors with their ids. Then:\n"
        f"  erasebench score {shlex.quote(str(out))} --erased FILE --name NAME"
    )


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@flag("--erased", "A vector for each exported row.", FILE, required=True)
@flag("--name", "What tables call the method.", required=True)
@options.results
@options.plugins
def score(folder: Path, erased: Path, name: str, out: Path, plugins: Sequence[Path]) -> None:
    """Rank vectors that were erased elsewhere, among the results in --out.

    DIR is the folder that `erasebench export` wrote.
    """
    from erasebench.workflows import score as workflow
    from erasebench.workflows.leaderboard import Board, View

    with plugin_faults(str(folder)):
        scored = workflow.score(folder, erased=erased, name=name, out=out, plugins=plugins)
    show(Board(scored.with_rivals, View()).detail_tables)
    report_cells_and_exit(scored.results, out)
