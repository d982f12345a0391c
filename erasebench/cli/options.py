"""The flags that several commands share. Each has the name of its argument in the Python API.

A *cell* is one method on one dataset with one seed. A *suite* lists the datasets, erasers and
metrics that run together. Each lower-case name below is a decorator that adds one or more flags.
"""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
#: The default results folder.
OUT = "erasebench-out"
#: How help shows a name with parameters, such as kram:epochs=50.
ENTRY = "NAME[:KEY=VALUE,...]"
_KINDS = click.Choice(["categorical", "continuous", "vector"])
_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_GIGABYTES_PER_UNIT = {"": 1, "g": 1, "gb": 1, "m": 1e-3, "mb": 1e-3}


def stacked(*options: Decorator) -> Decorator:
    """Return one decorator that adds all these options, so that help lists them in this order."""

    def add_options(command: Callable[..., None]) -> Callable[..., None]:
        """Add the options to the command. Click lists the one that was added last first."""
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def flag(
    name: str,
    help_text: str,
    value_type: Any = None,
    metavar: str | None = None,
    *,
    default: object = None,
    multiple: bool = False,
    required: bool = False,
    is_flag: bool = False,
) -> Decorator:
    """Return a click option.

    `name` is the flag. It may be followed by the name of the command's parameter, as in
    "--plugin plugins".

    `value_type` is a click type, or a function that parses the text. `metavar` stands for the value
    in the help.
    """
    # To click, a default of None is not the same as no default.
    settings: dict[str, Any] = {} if default is None else {"default": default}
    if is_flag:
        settings["is_flag"] = True
    return click.option(
        *name.split(),
        help=help_text,
        type=value_type,
        metavar=metavar,
        multiple=multiple,
        required=required,
        **settings,
    )


def count(name: str, help_text: str, *, least: int, default: int | None = None) -> Decorator:
    """Return an option that takes a whole number, from `least` upwards."""
    return flag(name, help_text, click.IntRange(min=least), "N", default=default)


def entries(*roles: str) -> Decorator:
    """Return an option such as --eraser for each kind of plugin, to replace the suite's list."""
    options = []
    for role in roles:
        help_text = f"Replaces the suite's {role}s. Repeatable."
        options.append(flag(f"--{role} {role}s", help_text, metavar=ENTRY, multiple=True))
    return stacked(*options)


def max_leakage(help_text: str) -> Decorator:
    """Return the option --max-leakage, with what it means for one command."""
    return flag("--max-leakage", help_text, click.FloatRange(0, 1), "X")


def data(*, required: bool = False) -> Decorator:
    """Return the option --data, which names the user's own file."""
    formats = (
        "CSV, TSV, Parquet, JSON Lines, xlsx, .npz, .npy, .h5ad, safetensors, or word vectors."
    )
    return flag("--data", formats, FILE, required=required)


def _parse_amount(text: str, units: Mapping[str, float], examples: str) -> float:
    """Return a positive number with an optional unit, such as "10m", in the basic unit.

    `units` gives each unit's size in the basic unit. `examples` goes into the message of an error.
    """
    match = re.fullmatch(r"(\d*\.?\d+) ?([a-z]*)", text.lower())
    if match and match[2] in units:
        amount = float(match[1]) * units[match[2]]
        if 0 < amount < math.inf:
            return amount
    raise ValueError(f"Give a number above 0, such as {examples}, not {text!r}.")


def _seconds(text: str) -> float:
    """Parse a duration, such as 90, 10m or 2h."""
    return _parse_amount(text, _SECONDS_PER_UNIT, "90, 10m or 2h")


def _gigabytes(text: str) -> float:
    """Parse an amount of memory, such as 8, 8GB or 900MB."""
    return _parse_amount(text, _GIGABYTES_PER_UNIT, "8, 8GB or 900MB")


def _gigabytes_or_zero(text: str) -> float:
    """Parse the gigabytes for stored fits, which may be 0."""
    amount = float(text)
    if not 0 <= amount < math.inf:
        raise ValueError(f"Give a number from 0, not {text!r}.")
    return amount


def _shard(text: str) -> tuple[int, int]:
    """Parse "I/N" into the shard's number and the number of shards."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ValueError(f"Write I/N with I from 1 to N, such as 1/8, not {text!r}.")
    return int(match[1]), int(match[2])


suite = flag("--suite", "An installed suite, or a file.", metavar="NAME|FILE")
#: The flag --max-leakage, as a limit within which erasers are ranked.
budget = max_leakage("Rank by retention, among erasers with at most this leakage.")
profile = flag(
    "--profile",
    "The erasers' rows and budgets, and the seeds. The attackers are always the same.",
    click.Choice(["quick", "standard", "full"]),
    default="quick",
)
#: The flag --profile of the commands that run a suite's own datasets.
suite_profile = flag(
    "--profile",
    "The erasers' rows and budgets, and the seeds. The attackers are always the same. paper: only "
    "what the tables of the suite's paper need, with its authors' recipes.",
    click.Choice(["quick", "standard", "full", "paper"]),
    default="quick",
)
max_rows = count("--max-rows", "Fit erasers as if each dataset had this size.", least=200)
seed = flag("--seed", "The seed that splits the rows.", click.IntRange(min=0), default=0)
device = flag("--device", "For torch: cpu, cuda, cuda:N, mps or auto.", default="cpu")
threads = count(
    "--threads",
    "Threads per cell. Another number refits, since it changes rounding.",
    least=1,
    default=1,
)
prove = flag(
    "--prove",
    "Meet --max-leakage by an upper bound, which holds against every attacker.",
    is_flag=True,
)
#: The flag --prove, for a command that may also take it from a saved eraser.
prove_or_not = click.option(
    "--prove/--no-prove",
    help="Meet --max-leakage by an upper bound, which holds against every attacker. For new rows, "
    "the default is as at the fit.",
    default=None,
)
keep_space = flag(
    "--keep-space", "Take only an eraser that keeps the space, and stores no rows.", is_flag=True
)
report = flag("--report", "Also write two pages for others to read: .html or .md.", FILE)
#: The flag --out, as the results folder.
results = flag("--out", "Where results are stored, and reused from.", FOLDER, default=OUT)
#: The results folders and packs that a command reads.
places = click.argument("places", metavar="[PLACE]...", nargs=-1, type=Path, default=[OUT])
plugins = flag(
    "--plugin plugins",
    "A Python file with hooks, loaded beside the installed plugins. Repeatable.",
    EXISTING_FILE,
    multiple=True,
)
shard = flag(
    "--shard", "Run only part I of N, from 1. `leaderboard` merges the parts.", _shard, "I/N"
)
jobs = count(
    "--jobs",
    "Worker processes, if not one for each core; 0 for none, to debug. It changes no score.",
    least=0,
)

#: How an audit is made.
auditing = stacked(
    flag("--by", "Also give the leakage among the rows with each of its values.", metavar="COL"),
    flag(
        "--suite",
        "Use its attackers. With --max-leakage, the built-in ones run too.",
        metavar="NAME|FILE",
    ),
    profile,
    seed,
    device,
    threads,
)

#: Where cells run.
execution = stacked(
    jobs,
    flag("--timeout", "A cell that takes longer fails. Also 10m or 2h.", _seconds, "SECONDS"),
    flag("--max-memory", "A cell that takes more fails.", _gigabytes, "GB"),
    flag("--scheduler", "Run the cells on this Dask scheduler.", metavar="ADDRESS"),
    flag(
        "--keep-fits",
        "Room for fits in --out, from now on. At first it is 2.",
        _gigabytes_or_zero,
        "GB",
    ),
)

#: How a file is read. With --encoder, these are the keys of `FileArguments`.
reading = stacked(
    flag(
        "--ignore",
        "A column that is no feature. Repeatable; it may be a pattern, as 'note*'.",
        metavar="COL",
        multiple=True,
    ),
    flag(
        "--drop",
        "As --ignore, and the column is left out of the erased file.",
        metavar="COL",
        multiple=True,
    ),
    flag(
        "--keep",
        "Write this column to the erased file, even if it gives the concept away. Repeatable.",
        metavar="COL",
        multiple=True,
    ),
    click.option(
        "--header/--no-header", help="Whether the first line names the columns.", default=None
    ),
    flag("--names", "The columns of a file that has no header.", metavar="A,B,..."),
    flag("--separator", "If it is not found: one character, tab or space.", metavar="CHAR"),
    count("--batch-size", "Texts in each request to an endpoint, if not 64.", least=1),
    flag("--encoding", "The encoding of a text file that is not UTF-8 or UTF-16.", metavar="NAME"),
    flag("--decimal", "The decimal mark, if the file leaves it open.", click.Choice([".", ","])),
    flag("--sheet", "The sheet of an xlsx file.", metavar="NAME"),
    flag("--obsm", "The vectors of an .h5ad file, if not X_pca or its only ones.", metavar="KEY"),
)

#: What the columns mean. After --concept, these are the keys of `DataArguments`.
columns = stacked(
    flag(
        "--concept",
        "What to erase. Several are erased together, and audited both alone and together.",
        metavar="COL",
        multiple=True,
    ),
    flag("--kind", "The kind of the concept, if not the inferred one.", _KINDS),
    flag(
        "--goal",
        "hide (the default): keep the concept from attackers. match: compare rows across it, "
        "where --task says which belong together.",
        metavar="NAME",
    ),
    flag(
        "--concept-terms",
        "Erase without labels: gender, ethnicity, religion, disability, or a file of terms.",
        metavar="NAME|FILE",
    ),
    flag(
        "--finder finders",
        "Erase what this finder sees. With `run --suite`: replaces its finders; repeatable.",
        metavar=ENTRY,
        multiple=True,
    ),
    flag("--labels", "A second file with the concept and other labels.", FILE),
    flag("--task", "What downstream models predict.", metavar="COL"),
    flag("--task-kind", "The kind of the task, if not the inferred one.", _KINDS),
    flag("--text", "Text to turn into vectors with --encoder.", metavar="COL"),
    flag("--encoder", "A Hugging Face model or folder, or MODEL@URL.", metavar="ID"),
    flag(
        "--pooling",
        "The default is mean, or with --data a sentence-transformers model's own modules.",
        click.Choice(["mean", "cls", "last", "model"]),
    ),
    flag("--layer", "The encoder's layer, if not the last. 0 is its embeddings.", int, "N"),
    flag("--prompt", "One of a sentence-transformers model's prompts.", metavar="NAME"),
    flag(
        "--features",
        "Only these are features. Repeatable; patterns too.",
        metavar="COL",
        multiple=True,
    ),
    flag("--encode-categories", "Make features of columns of categories.", is_flag=True),
    flag("--group", "Rows with the same value stay in one split.", metavar="COL"),
    flag("--split", "train, validation or test, for each row.", metavar="COL"),
    reading,
)
