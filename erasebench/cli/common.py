"""What several commands share."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, describe, place_of

if TYPE_CHECKING:
    from erasebench.ranking.table import Table
    from erasebench.registry import Registry
    from erasebench.render.sheet import Sheet

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def stacked(*options: Decorator) -> Decorator:
    """Several options as one, in this order."""
    return lambda command: reduce(lambda made, option: option(made), reversed(options), command)


def entries_option(role: str) -> Decorator:
    return click.option(
        f"--{role}",
        f"{role}s",
        multiple=True,
        metavar="NAME[:KEY=VALUE,...]",
        help=f"Replaces the suite's {role}s. Repeatable.",
    )


profile_option = click.option(
    "--profile",
    type=click.Choice(["quick", "standard", "full"]),
    default="quick",
    help="Sizes, budgets, seeds and the attackers' strength.",
)
max_rows_option = click.option(
    "--max-rows",
    type=click.IntRange(min=200),
    metavar="N",
    help="Sample each dataset to this size, if not the profile's.",
)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the split.")
device_option = click.option(
    "--device", default="cpu", help="For torch: cpu, cuda, cuda:N, mps or auto."
)
machine_options = stacked(
    device_option,
    click.option(
        "--threads",
        type=click.IntRange(min=1),
        default=1,
        metavar="N",
        help="Threads per cell. Another number refits, since it changes rounding.",
    ),
)
audit_options = stacked(
    click.option("--suite", metavar="NAME|FILE", help="Use its attackers, not the built-in ones."),
    profile_option,
    seed_option,
    machine_options,
)
results_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="erasebench-out",
    help="Where results are stored, and reused from.",
)
places_argument = click.argument(
    "places",
    metavar="[PLACE]...",
    nargs=-1,
    type=click.Path(path_type=Path),
    callback=lambda _, __, places: places or [Path("erasebench-out")],
)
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


def use_device(name: str, *, is_remote: bool = False) -> str:
    """The device that --device names. Encoders run on it until the command ends."""
    from erasebench.encoders.device import encoding_on
    from erasebench.evaluation.machine import nearest_device, resolve_device

    device = resolve_device(name, is_remote=is_remote)
    click.get_current_context().with_resource(encoding_on(nearest_device(device)))
    return device


def open_registry(plugins: Iterable[Path]) -> "Registry":
    from erasebench.registry import Registry

    registry = Registry(plugins)
    for problem in registry.problems:
        warn(problem)
    return registry


@contextmanager
def plugin_faults(owner: str) -> Iterator[None]:
    """Outside a run there is no failed cell to hold a plugin's error, so it ends the command."""
    try:
        yield
    except (InputError, Unavailable, MemoryError):
        raise
    except PLUGIN_FAULTS as error:
        raise click.ClickException(f"{owner} failed: {describe(error)}{place_of(error)}") from None


def print_lines(lines: Iterable[str]) -> None:
    from erasebench.render.terminal import paragraphs

    click.echo(paragraphs([*lines]))


def print_tables(tables: Sequence["Table"], sheets: Sequence["Sheet"]) -> None:
    from erasebench.render import terminal

    ascii_only = not (sys.stdout.encoding or "").lower().startswith("utf")
    click.echo(terminal.render(tables, sheets, ascii_only=ascii_only), nl=False, file=sys.stdout)
