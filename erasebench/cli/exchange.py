"""`erasebench export` and `erasebench score`"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import (
    open_registry,
    plugin_faults,
    plugin_option,
    profile_option,
    results_option,
    say,
    seed_option,
    warn,
)
from erasebench.cli.data_options import FILE
from erasebench.cli.outcome import print_results, require_success

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.option("--suite", required=True, metavar="NAME|FILE", help="The suite to be ranked in.")
@click.option("--dataset", required=True, metavar="NAME[:KEY=VALUE,...]")
@profile_option
@seed_option
@click.option("--with-task", is_flag=True, help="Add task labels. The method is then ranked apart.")
@click.option("--format", "suffix", type=click.Choice(["csv", "parquet", "npz"]), default="csv")
@click.option("--out", required=True, type=_FOLDER, metavar="DIR")
@plugin_option
def export(suite: str, suffix: str, out: Path, plugins: Sequence[Path], **flags: Any) -> None:
    """Write a dataset's rows as files, for a method in another language."""
    from erasebench.workflows import exchange

    registry = open_registry(plugins)
    if not registry.has("suite", suite) and Path(suite).is_file():
        suite = str(Path(suite).resolve())
    manifest = exchange.Manifest(suite=suite, **flags)
    with plugin_faults(manifest.dataset):
        train, erase = exchange.export(manifest, out, suffix, registry, warn)
    click.echo(
        f"Fit on {train}. Erase every row of {erase}, and save the vectors with their ids. Then:\n"
        f"  erasebench score {shlex.quote(str(out))} --erased FILE --name NAME"
    )


@click.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option("--erased", required=True, type=FILE, help="A vector for each exported row.")
@click.option("--name", required=True, help="What tables call the method.")
@results_option
@plugin_option
def score(folder: Path, erased: Path, name: str, out: Path, plugins: Sequence[Path]) -> None:
    """Rank vectors that were erased elsewhere, among the results in --out.

    DIR is the folder that `erasebench export` wrote.
    """
    from erasebench.results.store import Store
    from erasebench.workflows.exchange import submitted_cells
    from erasebench.workflows.run import run_cells

    store = Store(out, warn)
    with plugin_faults(str(folder)):
        cells = submitted_cells(folder, erased, name, open_registry(plugins), say, warn)
    results = run_cells(cells, store, say)
    tables = {result.data.table_id for result in results if result.data}
    rivals = [each for each in store.read_all() if each.data and each.data.table_id in tables]
    print_results(
        [each for each in rivals if each.suite == results[0].suite] or results, store, None
    )
    require_success(results)
