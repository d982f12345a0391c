"""The flags that several commands share. Each is named after its field in a request."""

import math
import re
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
ENTRY = "NAME[:KEY=VALUE,...]"
_KINDS = click.Choice(["categorical", "continuous", "vector"])


def stacked(*options: Decorator) -> Decorator:
    """Several options as one, in this order."""
    return lambda command: reduce(lambda made, option: option(made), reversed(options), command)


def entries_options(*roles: str) -> Decorator:
    options = (
        click.option(
            f"--{e}",
            f"{e}s",
            multiple=True,
            metavar=ENTRY,
            help=f"Replaces the suite's {e}s. Repeatable.",
        )
        for e in roles
    )
    return stacked(*options)


def count_option(flag: str, least: int, purpose: str, default: int | None = None) -> Decorator:
    return click.option(
        flag, type=click.IntRange(min=least), default=default, metavar="N", help=purpose
    )


class _Share(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("nan is not a number.", param, ctx) if math.isnan(number) else number


def max_leakage_option(purpose: str) -> Decorator:
    return click.option("--max-leakage", type=_Share(0, 1), metavar="X", help=purpose)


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


def _column(name: str, purpose: str, *, multiple: bool = False) -> Decorator:
    return click.option(f"--{name}", metavar="COL", multiple=multiple, help=purpose)


def data_option(*, required: bool) -> Decorator:
    return click.option(
        "--data",
        type=FILE,
        required=required,
        help="CSV, TSV, Parquet, JSON Lines, xlsx, .npz, .npy, safetensors, or word vectors.",
    )


suite_option = click.option("--suite", metavar="NAME|FILE", help="An installed suite, or a file.")
budget_option = max_leakage_option("Rank by retention, among erasers with at most this leakage.")
profile_option = click.option(
    "--profile",
    type=click.Choice(["quick", "standard", "full"]),
    default="quick",
    help="Sizes, budgets, seeds and the attackers' strength.",
)
max_rows_option = count_option(
    "--max-rows", 200, "Sample each dataset to this size, if not the profile's."
)
seed_option = click.option(
    "--seed", "first_seed", type=click.IntRange(min=0), default=0, help="Of the split."
)
device_option = click.option(
    "--device", default="cpu", help="For torch: cpu, cuda, cuda:N, mps or auto."
)
machine_options = stacked(
    device_option,
    count_option(
        "--threads", 1, "Threads per cell. Another number refits, since it changes rounding.", 1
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
    type=FOLDER,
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
shard_option = click.option(
    "--shard",
    callback=_shard,
    metavar="I/N",
    help="Run only part I of N, from 1. `leaderboard` merges the parts.",
)
execution_options = stacked(
    count_option(
        "--jobs",
        0,
        "Cells at a time, in worker processes; 0 for none, to debug. It changes no score.",
        1,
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
    click.option(
        "--keep-fits",
        type=click.FloatRange(min=0),
        default=2.0,
        metavar="GB",
        help="Disk space in --out for fits, from which new metrics are scored.",
    ),
)
reading_options = stacked(
    _column("ignore", "A column that is no feature. Repeatable.", multiple=True),
    click.option("--encoding", metavar="NAME", help="Of text files that are not UTF-8 or UTF-16."),
    click.option("--decimal", type=click.Choice([".", ","]), help="If the file leaves it open."),
    click.option("--sheet", metavar="NAME", help="Of an xlsx file."),
)
column_options = stacked(
    _column("concept", "What to erase. Several give a vector, or an intersection.", multiple=True),
    click.option("--kind", type=_KINDS, help="Of the concept, if not the inferred one."),
    click.option(
        "--concept-terms",
        metavar="NAME|FILE",
        help="Erase without labels: gender, ethnicity, religion, disability, or a file of terms.",
    ),
    click.option(
        "--finder",
        "finders",
        multiple=True,
        metavar=ENTRY,
        help="Erase what this finder sees. With `run --suite`: replaces its finders; repeatable.",
    ),
    click.option("--labels", type=FILE, help="A second file with the concept and other labels."),
    _column("task", "What downstream models predict."),
    click.option("--task-kind", type=_KINDS, help="Of the task, if not the inferred one."),
    _column("text", "Text to turn into vectors with --encoder."),
    click.option("--encoder", metavar="ID", help="A Hugging Face model or folder, or MODEL@URL."),
    click.option("--pooling", type=click.Choice(["mean", "cls"]), help="The default is mean."),
    _column("group", "Rows with the same value stay in one split."),
    _column("split", "train, holdout or test, for each row."),
    reading_options,
)
