"""The errors that users see, and the wording they share."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path


class InputError(ValueError):
    """The call or its input is wrong. The message names the cause and the fix."""


class Unavailable(Exception):
    """Something needed is not at hand or does not apply, so the work is skipped, not failed."""


class Undefined(Unavailable):
    """A metric has no value for this output. Unlike other skips, that is stored like a score."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `what`, with the nearest match and the choices."""
    choices = sorted(set(known))
    lowered = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), lowered, cutoff=0.5)
    # Of the close ones, prefer the one with the same letters: swapping two is the usual slip.
    nearest.sort(key=lambda choice: -SequenceMatcher(None, name.lower(), choice).quick_ratio())
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    listing = f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
    return f"Unknown {what} {name!r}.{hint} {listing}"


def newer_format(path: Path, version: object, latest: int) -> InputError:
    """For a file that a later release wrote."""
    return InputError(
        f"{path} has format {version}, and this release reads up to {latest}. Upgrade erasebench."
    )


@contextmanager
def needs_extra(extra: str, subject: str, otherwise: str = "") -> Iterator[None]:
    """Around the import of what the base install lacks."""
    try:
        yield
    except ImportError:
        install = f'Run `pip install ".[{extra}]"` in the erasebench checkout'
        raise Unavailable(f"{subject} an extra. {install}{otherwise}.") from None


def describe(error: BaseException) -> str:
    """One line about an error. Ours explain themselves; others need their type."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError | Unavailable):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def place_of(error: BaseException) -> str:
    """Where a plugin's own code last was, as far as that can be told."""
    core = str(Path(__file__).parent / "_")[:-1]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((core, "<")) and "contextlib" not in frame.filename
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    return f" (in {own[-1].filename}, line {own[-1].lineno})" if own else ""


# What plugin code may raise without ending the run. Ctrl-C is not among them.
PLUGIN_FAULTS = (Exception, SystemExit)
