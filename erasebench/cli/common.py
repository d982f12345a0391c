"""What several commands share."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from erasebench.registry import Registry
    from erasebench.reporting.table import Table

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python file with hooks, loaded beside the installed plugins. Repeatable.",
)


class _Share(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("nan is not a number.", param, ctx) if math.isnan(number) else number


def max_leakage_option(purpose: str) -> Decorator:
    return click.option("--max-leakage", type=_Share(0, 1), metavar="X", help=purpose)


budget_option = max_leakage_option("Rank by retention, among erasers with at most this leakage.")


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
