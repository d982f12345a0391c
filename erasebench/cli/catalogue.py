"""The commands that say what is installed and get its data: `list`, `info` and `data`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli import options
from erasebench.cli.options import flag

if TYPE_CHECKING:
    from erasebench.workflows.catalogue import Category

_CATEGORIES = ("erasers", "datasets", "metrics", "attackers", "finders", "suites", "studies")


@click.command("list")
@click.argument("what", required=False, type=click.Choice(_CATEGORIES))
@options.plugins
def listing(what: "Category | None", plugins: Sequence[Path]) -> None:
    """List what is installed."""
    from erasebench.workflows.catalogue import listing

    click.echo(listing(what, plugins))


@click.command()
@click.argument("name")
@options.plugins
def info(name: str, plugins: Sequence[Path]) -> None:
    """Show the parameters, source and citation of NAME.

    For a suite this prints its file, to save and edit. For a saved eraser it prints its audit.
    """
    from erasebench.workflows.catalogue import info

    click.echo(info(name, plugins))


@click.group()
def data() -> None:
    """Get the raw files of datasets and metrics.

    Files are looked for in $ERASEBENCH_DATA, then in the cache, which $ERASEBENCH_CACHE moves.
    """


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@flag("--encoder encoders", "A Hugging Face model.", multiple=True, metavar="ID")
@flag("--suite", "All its datasets and metrics.", metavar="NAME|FILE")
@flag("--counted", "Of the suite's datasets, only those that count for its rank.", is_flag=True)
@options.plugins
def fetch(
    names: Sequence[str],
    encoders: Sequence[str],
    suite: str | None,
    counted: bool,
    plugins: Sequence[Path],
) -> None:
    """Download and check the files of these datasets or metrics."""
    from erasebench.workflows.data import fetch

    for line in fetch(names, encoders, suite, plugins, counted=counted):
        click.echo(line)


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.plugins
def status(names: Sequence[str], plugins: Sequence[Path]) -> None:
    """Show which files are at hand, and how to get the others."""
    from erasebench.workflows.data import status

    click.echo(status(names, plugins))
