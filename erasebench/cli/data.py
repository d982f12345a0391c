"""`erasebench data`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli.common import open_registry, plugin_option

if TYPE_CHECKING:
    from erasebench.downloads.data_file import DataFile


@click.group()
def data() -> None:
    """Get the raw files of datasets and metrics.

    Files are looked for in $ERASEBENCH_DATA, then in the cache, which $ERASEBENCH_CACHE moves.
    """


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--encoder", "encoders", multiple=True, metavar="ID", help="A Hugging Face model.")
@plugin_option
def fetch(names: Sequence[str], encoders: Sequence[str], plugins: Sequence[Path]) -> None:
    """Download and check the files of these datasets or metrics."""
    from erasebench.downloads.data_file import obtain
    from erasebench.encoders.model_files import model_folder

    if not (names or encoders):
        raise click.UsageError("Name a dataset, a metric or an --encoder; see `data status`.")
    files = _files(names, plugins) if names else []
    for name, file in files:
        click.echo(f"{name}: {obtain(file, name, any_size=True)}")
    for name in sorted(set(names) - {name for name, _ in files}):
        click.echo(f"{name}: it needs no files")
    for model in encoders:
        click.echo(f"{model}: {model_folder(model, any_size=True)}")


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@plugin_option
def status(names: Sequence[str], plugins: Sequence[Path]) -> None:
    """Show which files are at hand, and how to get the others."""
    from tabulate import tabulate

    from erasebench.downloads.data_file import size_of
    from erasebench.downloads.folders import cache_folder, data_folder

    rows = [
        (name, file.path, size_of(file), _state(name, file))
        for name, file in _files(names, plugins)
    ]
    click.echo(tabulate(rows, ("Name", "File", "Size", "Status"), disable_numparse=True))
    click.echo(f"\nERASEBENCH_DATA: {data_folder() or 'not set'}\nCache: {cache_folder()}")


def _files(names: Sequence[str], plugins: Sequence[Path]) -> list[tuple[str, "DataFile"]]:
    registry = open_registry(plugins)
    offers = [offer for name in names for _, offer in registry.named(name, ("dataset", "metric"))]
    offers = offers or [*registry.all("dataset"), *registry.all("metric")]
    return [(offer.name, file) for offer in offers for file in offer.item.files]


def _state(name: str, file: "DataFile") -> str:
    from erasebench.downloads.data_file import by_hand, find, is_automatic, is_intact

    found = find(file)
    if found and is_intact(file, found):
        return f"at hand: {found}"
    if found:
        return f"corrupt: remove {found} and run `erasebench data fetch {name}`"
    if file.manual:
        return f"missing: {by_hand(file)}"
    if is_automatic(file):
        return "missing: downloads on first use"
    return f"missing: run `erasebench data fetch {name}`"
