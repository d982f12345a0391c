"""The flags that say where cells run, and within which limits."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import stacked, use_device

if TYPE_CHECKING:
    from erasebench.execution.limits import Execution


class _Amount(click.ParamType[float]):
    """A number above 0, perhaps with a unit."""

    name = "amount"

    def __init__(self, units: Mapping[str, float], examples: str) -> None:
        self._units, self._examples = units, examples

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        found = re.fullmatch(r"(\d*\.?\d+) ?([a-z]*)", str(value).lower())
        amount = float(found[1]) * self._units.get(found[2], 0) if found else 0
        if not 0 < amount < math.inf:
            self.fail(
                f"Give a number above 0, such as {self._examples}, not {value!r}.", param, ctx
            )
        return amount


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter(f"Write I/N with I from 1 to N, such as 1/8, not {value!r}.")
    return int(found[1]), int(found[2])


shard_option = click.option(
    "--shard",
    callback=_shard,
    metavar="I/N",
    help="Run only part I of N, from 1. `leaderboard` merges the parts.",
)
execution_options = stacked(
    click.option(
        "--jobs",
        type=click.IntRange(min=0),
        default=1,
        metavar="N",
        help="Cells at a time, in worker processes; 0 for none, to debug. It changes no score.",
    ),
    click.option(
        "--timeout",
        type=_Amount({"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}, "90, 10m or 2h"),
        metavar="SECONDS",
        help="A cell that takes longer fails. Also 10m or 2h.",
    ),
    click.option(
        "--max-memory",
        type=_Amount({"": 1, "g": 1, "gb": 1, "m": 1e-3, "mb": 1e-3}, "8, 8GB or 900MB"),
        metavar="GB",
        help="A cell that takes more fails.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask scheduler."),
)


def take_execution(flags: dict[str, Any], plugins: Sequence[Path]) -> "Execution":
    """Remove these options from `flags`, and settle the device, which depends on them."""
    from erasebench.execution.limits import Execution, Limits

    limits = Limits(flags.pop("timeout"), flags.pop("max_memory"))
    execution = Execution(flags.pop("jobs"), limits, flags.pop("scheduler"), plugins)
    flags["device"] = use_device(flags["device"], is_remote=bool(execution.scheduler))
    return execution
