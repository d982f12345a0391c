"""The flags that several commands share. Each is named after its field in a request."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT = "erasebench-out"
ENTRY = "NAME[:KEY=VALUE,...]"
_KINDS = click.Choice(["categorical", "continuous", "vector"])


def stacked(*options: Decorator) -> Decorator:
    """Several options as one, in this order."""
    return lambda command: reduce(lambda made, option: option(made), reversed(options), command)


def flag(name: str, purpose: str, kind: Any = None, metavar: str = "", **more: Any) -> Decorator:
    """`name` may be followed by that of its field."""
    return click.option(*name.split(), help=purpose, type=kind, metavar=metavar or None, **more)


def count(name: str, least: int, purpose: str, **more: Any) -> Decorator:
    return flag(name, purpose, click.IntRange(min=least), "N", **more)


def entries(*roles: str) -> Decorator:
    purpose = "Replaces the suite's {}s. Repeatable.".format
    return stacked(*(flag(f"--{e} {e}s", purpose(e), metavar=ENTRY, multiple=True) for e in roles))


def max_leakage(purpose: str) -> Decorator:
    return flag("--max-leakage", purpose, click.FloatRange(0, 1), "X")


def _amount(units: Mapping[str, float], examples: str, text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+) ?([a-z]*)", text.lower())
    amount = float(found[1]) * units.get(found[2], 0) if found else 0
    if not 0 < amount < math.inf:
        raise ValueError(f"Give a number above 0, such as {examples}, not {text!r}.")
    return amount


def _seconds(text: str) -> float:
    return _amount({"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}, "90, 10m or 2h", text)


def _gigabytes(text: str) -> float:
    return _amount({"": 1, "g": 1, "gb": 1, "m": 1e-3, "mb": 1e-3}, "8, 8GB or 900MB", text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise ValueError(f"Write I/N with I from 1 to N, such as 1/8, not {text!r}.")
    return int(found[1]), int(found[2])


_FORMATS = "CSV, TSV, Parquet, JSON Lines, xlsx, .npz, .npy, .h5ad, safetensors, or word vectors."
data = partial(flag, "--data", _FORMATS, FILE)
suite = flag("--suite", "An installed suite, or a file.", metavar="NAME|FILE")
budget = max_leakage("Rank by retention, among erasers with at most this leakage.")
profile = flag(
    "--profile",
    "The erasers' rows and budgets, and the seeds. The attackers are always the same.",
    click.Choice(["quick", "standard", "full"]),
    default="quick",
)
max_rows = count("--max-rows", 200, "Fit erasers as if each dataset had this size.")
seed = flag("--seed first_seed", "Of the split.", click.IntRange(min=0), default=0)
device = flag("--device", "For torch: cpu, cuda, cuda:N, mps or auto.", default="cpu")
threads = count(
    "--threads", 1, "Threads per cell. Another number refits, since it changes rounding.", default=1
)
panel = flag(
    "--suite",
    "Use its attackers. With --max-leakage, the built-in ones run too.",
    metavar="NAME|FILE",
)
by = flag("--by", "Also give the leakage among the rows with each of its values.", metavar="COL")
auditing = stacked(by, panel, profile, seed, device, threads)
keep_space = flag(
    "--keep-space", "Take only an eraser that keeps the space, and stores no rows.", is_flag=True
)
report = flag("--report", "Also write two pages for others to read: .html or .md.", FILE)
results = flag("--out", "Where results are stored, and reused from.", FOLDER, default=OUT)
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
    0,
    "Worker processes, if not one for each core; 0 for none, to debug. It changes no score.",
    callback=lambda _context, _flag, given: "auto" if given is None else given,
)
execution = stacked(
    jobs,
    flag("--timeout", "A cell that takes longer fails. Also 10m or 2h.", _seconds, "SECONDS"),
    flag("--max-memory", "A cell that takes more fails.", _gigabytes, "GB"),
    flag("--scheduler", "Run the cells on this Dask scheduler.", metavar="ADDRESS"),
    flag("--keep-fits", "Room for fits in --out, from now on. At first it is 2.", float, "GB"),
)
reading = stacked(
    flag(
        "--ignore",
        "No feature. Repeatable; it may be a pattern, as 'note*'.",
        metavar="COL",
        multiple=True,
    ),
    flag(
        "--drop",
        "No feature, and left out of the erased file. Likewise.",
        metavar="COL",
        multiple=True,
    ),
    flag(
        "--keep",
        "Written to the erased file, even if it gives the concept away. Likewise.",
        metavar="COL",
        multiple=True,
    ),
    flag("--header/--no-header", "Whether the first line names the columns.", default=None),
    flag("--names", "The columns of a file that has no header.", metavar="A,B,..."),
    flag("--separator", "If it is not found: one character, tab or space.", metavar="CHAR"),
    count("--batch-size", 1, "Texts in each request to an endpoint, if not 64."),
    flag("--encoding", "Of text files that are not UTF-8 or UTF-16.", metavar="NAME"),
    flag("--decimal", "If the file leaves it open.", click.Choice([".", ","])),
    flag("--sheet", "Of an xlsx file.", metavar="NAME"),
    flag("--obsm", "The vectors of an .h5ad file, if not X_pca or its only ones.", metavar="KEY"),
)
columns = stacked(
    flag(
        "--concept",
        "What to erase. Several are erased together, and audited both alone and together.",
        metavar="COL",
        multiple=True,
    ),
    flag("--kind", "Of the concept, if not the inferred one.", _KINDS),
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
    flag("--task-kind", "Of the task, if not the inferred one.", _KINDS),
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
    flag("--split", "train, holdout or test, for each row.", metavar="COL"),
    reading,
)
