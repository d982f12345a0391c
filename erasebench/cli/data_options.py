"""The flags that say what the columns of a user's file are."""

import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from erasebench.cli.common import Decorator, stacked

if TYPE_CHECKING:
    from erasebench.formats.own.sources import Choices

FILE = click.Path(dir_okay=False, path_type=Path)
_KINDS = click.Choice(["categorical", "continuous", "vector"])


def _column(name: str, purpose: str, *, multiple: bool = False) -> Decorator:
    return click.option(f"--{name}", metavar="COL", multiple=multiple, help=purpose)


def data_option(*, required: bool) -> Decorator:
    return click.option(
        "--data",
        type=FILE,
        required=required,
        help="CSV, TSV, Parquet, JSON Lines, xlsx, .npz, .npy, safetensors, or word vectors.",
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
        multiple=True,
        metavar="NAME[:KEY=VALUE,...]",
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


def take_choices(flags: dict[str, Any]) -> "Choices":
    """Remove from `flags` those that describe the file."""
    from erasebench.formats.own.sources import Choices

    return Choices(
        **{each.name: flags.pop(each.name) for each in fields(Choices) if each.name in flags}
    )


def as_flags(values: dict[str, Any]) -> list[str]:
    """As they would be typed."""
    return [
        f"--{name.replace('_', '-')} {shlex.quote(str(each))}"
        for name, value in values.items()
        for each in (value if isinstance(value, tuple | list) else [value])
        if each is not None
    ]
