"""`erasebench new-plugin`"""

import shlex
import sys
from pathlib import Path

import click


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
