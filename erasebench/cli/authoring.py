"""`new-plugin`, `check`, `export` and `score`"""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.options import ENTRY, FILE, FOLDER, flag
from erasebench.cli.printing import end_cells, plugin_faults, show
from erasebench.errors import InputError


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(["eraser", "dataset", "metric"]), default="eraser")
@flag("--out", "The folder, if not NAME.", click.Path(path_type=Path), metavar="DIR")
def new_plugin(name: str, kind: str, out: Path | None) -> None:
    """Write an installable package with a working plugin and a test."""
    from erasebench.checks.scaffold import write_plugin

    folder = out or Path(name)
    source = shlex.quote(str(write_plugin(name, kind, folder)))
    run = f"erasebench run --suite continuous --plugin {source} --{kind} {name}"
    ranking = "To see its place among the published results:\n" * (kind == "eraser")
    click.echo(
        f"Wrote the {kind} {name}. Edit {source}, and then:\n"
        f"  erasebench check {source}\n"
        f"{ranking}  {run}{ranking and ' --against published'}\n"
        "To use it without --plugin:\n"
        f"  {shlex.join([sys.executable, '-m', 'pip', 'install', '-e', str(folder.resolve())])}"
    )


@click.command()
@click.argument("targets", metavar="FILE|NAME...", nargs=-1, required=True)
@options.plugins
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
@flag("--suite", "The suite to be ranked in.", required=True, metavar="NAME|FILE")
@click.option("--dataset", required=True, metavar=ENTRY)
@options.profile
@options.seed
@flag("--with-task", "Add task labels. The method is then ranked apart.", is_flag=True)
@click.option("--format", "suffix", type=click.Choice(["csv", "parquet", "npz"]), default="csv")
@click.option("--out", required=True, type=FOLDER, metavar="DIR")
@options.plugins
def export(first_seed: int, suffix: str, out: Path, plugins: Sequence[Path], **flags: Any) -> None:
    """Write a dataset's rows as files, for a method in another language."""
    from erasebench.results.protocols import PROTOCOL
    from erasebench.workflows import exchange

    manifest = exchange.Manifest(seed=first_seed, protocol=PROTOCOL, **flags)
    with plugin_faults(manifest.dataset):
        train, erase = exchange.export(manifest, out, suffix, plugins)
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
def score(**flags: Any) -> None:
    """Rank vectors that were erased elsewhere, among the results in --out.

    DIR is the folder that `erasebench export` wrote.
    """
    from erasebench.ranking.leaderboard import build_tables
    from erasebench.workflows import exchange

    with plugin_faults(str(flags["folder"])):
        results, rivals = exchange.score(**flags)
    show(build_tables(rivals), [])
    end_cells(results, flags["out"])
