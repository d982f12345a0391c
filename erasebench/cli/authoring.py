"""`new-plugin`, `check`, `export` and `score`"""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.printing import (
    end_cells,
    is_ascii_only,
    plugin_faults,
    show,
)
from erasebench.errors import InputError


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(["eraser", "dataset", "metric"]), default="eraser")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The folder, if not NAME."
)
def new_plugin(name: str, kind: str, out: Path | None) -> None:
    """Write an installable package with a working plugin and a test."""
    from erasebench.checks.scaffold import write_plugin

    folder = out or Path(name)
    source = shlex.quote(str(write_plugin(name, kind, folder)))
    click.echo(
        f"Wrote the {kind} {name}. Edit {source}, and then:\n"
        f"  erasebench check {source}\n"
        f"  erasebench run --suite continuous --plugin {source} --{kind} {name}\n"
        "To use it without --plugin:\n"
        f"  {shlex.join([sys.executable, '-m', 'pip', 'install', '-e', str(folder.resolve())])}"
    )


@click.command()
@click.argument("targets", metavar="FILE|NAME...", nargs=-1, required=True)
@options.plugin_option
def check(targets: Sequence[str], plugins: Sequence[Path]) -> None:
    """Test a plugin against the contract, and say how to fix what fails.

    A NAME may carry parameters, as in NAME:epochs=2. It exits with 1 if a check fails.
    """
    from erasebench.checks.checking import findings

    statuses: list[str] = []
    for target in targets:
        for finding in findings(target, plugins, {}):
            click.echo(finding)
            statuses.append(finding.status)
    passed, failed, skipped = map(statuses.count, ("ok", "FAILED", "skipped"))
    click.echo(f"\n{passed} passed, {failed} failed, {skipped} skipped.")
    if failed:
        raise click.exceptions.Exit(1)
    if not passed:
        raise InputError("No check could run.")


@click.command()
@click.option("--suite", required=True, metavar="NAME|FILE", help="The suite to be ranked in.")
@click.option("--dataset", required=True, metavar=options.ENTRY)
@options.profile_option
@options.seed_option
@click.option("--with-task", is_flag=True, help="Add task labels. The method is then ranked apart.")
@click.option("--format", "suffix", type=click.Choice(["csv", "parquet", "npz"]), default="csv")
@click.option("--out", required=True, type=options.FOLDER, metavar="DIR")
@options.plugin_option
def export(first_seed: int, suffix: str, out: Path, plugins: Sequence[Path], **flags: Any) -> None:
    """Write a dataset's rows as files, for a method in another language."""
    from erasebench.workflows import exchange

    manifest = exchange.Manifest(seed=first_seed, **flags)
    with plugin_faults(manifest.dataset):
        train, erase = exchange.export(manifest, out, suffix, plugins)
    click.echo(
        f"Fit on {train}. Erase every row of {erase}, and save the vectors with their ids. Then:\n"
        f"  erasebench score {shlex.quote(str(out))} --erased FILE --name NAME"
    )


@click.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--erased", required=True, type=options.FILE, help="A vector for each exported row.")
@click.option("--name", required=True, help="What tables call the method.")
@options.results_option
@options.plugin_option
def score(**flags: Any) -> None:
    """Rank vectors that were erased elsewhere, among the results in --out.

    DIR is the folder that `erasebench export` wrote.
    """
    from erasebench.workflows import exchange
    from erasebench.workflows.leaderboard import Board

    with plugin_faults(str(flags["folder"])):
        results, rivals = exchange.score(**flags)
    show(Board(rivals).text("terminal", ascii_only=is_ascii_only()))
    end_cells(results, flags["out"])
