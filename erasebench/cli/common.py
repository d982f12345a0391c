"""What several commands share."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from erasebench.registry import Registry
    from erasebench.reporting.leaderboard import Table

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python file with hooks, loaded beside the installed plugins. Repeatable.",
)


def say(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")


def open_registry(plugins: Iterable[Path]) -> "Registry":
    from erasebench.registry import Registry

    registry = Registry(plugins)
    for problem in registry.problems:
        warn(problem)
    return registry


def print_tables(tables: Sequence["Table"]) -> None:
    from erasebench.reporting import terminal

    ascii_only = not (sys.stdout.encoding or "").lower().startswith("utf")
    click.echo(terminal.render(tables, ascii_only=ascii_only), nl=False, file=sys.stdout)
