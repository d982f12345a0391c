"""The errors that users see, and the wording that their messages share."""

import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path
from typing import Any

#: What a plugin's code may raise without ending the run. Ctrl-C is not among them.
PLUGIN_FAULTS = (Exception, SystemExit)


class InputError(ValueError):
    """The call or its input is wrong. The message names the cause and the fix."""


class Unavailable(Exception):
    """Something needed is not at hand or does not apply, so the work is skipped, not failed."""


class Undefined(Unavailable):
    """A metric has no value for this output. The skip is stored, so a rerun does not retry it."""


class LimitNotMet(Exception):
    """`fit` could not show that an eraser meets its limit on leakage, and so saved none.

    Attributes:
        audit: the keys of `audit --json` for the eraser that came nearest, with `verdict`, which is
            "fail" or "cannot tell", and `reason`.
    """

    def __init__(self, message: str, audit: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.audit = audit or {}


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Return a message that `name` is not a known `what`, with the nearest match and the choices.

    For example: "Unknown eraser 'lease'. Did you mean 'leace'? Choose from: inlp, leace."
    """
    choices = sorted(set(known))
    sentences = [f"Unknown {what} {name!r}."]
    nearest = _nearest_choice(name, choices)
    if nearest is not None:
        sentences.append(f"Did you mean {nearest!r}?")
    if choices:
        sentences.append(f"Choose from: {', '.join(choices)}.")
    else:
        sentences.append("There are none to choose from.")
    return " ".join(sentences)


def _nearest_choice(name: str, choices: list[str]) -> str | None:
    """Return the choice that `name` is most likely a misspelling of, or None if none is close."""
    name = name.lower()
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name, choices_by_lowercase, cutoff=0.5)
    if not matches:
        return None
    # Of the close ones, prefer the one with the same letters: swapping two is the usual slip.
    best = max(matches, key=lambda match: SequenceMatcher(None, name, match).quick_ratio())
    return choices_by_lowercase[best]


def newer_format_error(path: Path, version: object, latest: int) -> InputError:
    """Return the error for a file whose format `version` is above the `latest` that is known."""
    return InputError(
        f"{path} has format {version}, and this release reads up to {latest}. Upgrade erasebench."
    )


@contextmanager
def needs_extra(extra: str, subject: str, otherwise: str = "") -> Iterator[None]:
    """Turn an ImportError within the block into `Unavailable`, with advice to install an extra.

    Args:
        extra: the name of the extra, such as "plots".
        subject: the start of the message, such as "Figures need".
        otherwise: another way out, which ends the message, such as ", or use CSV".
    """
    try:
        yield
    except ImportError:
        install = f'Run `pip install ".[{extra}]"` in the erasebench checkout'
        raise Unavailable(f"{subject} an extra. {install}{otherwise}.") from None


def describe(error: BaseException) -> str:
    """Return an error's message on one line, after its type's name unless the type is ours."""
    message = " ".join(str(error).split())
    if isinstance(error, InputError | Unavailable):
        return message
    type_name = type(error).__name__
    return f"{type_name}: {message}" if message else type_name


def describe_location(error: BaseException) -> str:
    """Return " (in FILE, line N)" for the last line of a plugin that the error came through.

    A plugin's frames are recognised by exclusion: they lie outside erasebench, and if possible
    outside installed packages too. Return "" if there is no such frame.
    """
    core_folder = f"{Path(__file__).parent}{os.sep}"
    outside_core = []
    for frame in traceback.extract_tb(error.__traceback__):
        # A name such as "<string>" stands for generated code.
        is_core_or_generated = frame.filename.startswith((core_folder, "<"))
        if not is_core_or_generated and "contextlib" not in frame.filename:
            outside_core.append(frame)
    if not outside_core:
        return ""
    outside_packages = [frame for frame in outside_core if "site-packages" not in frame.filename]
    last_frame = (outside_packages or outside_core)[-1]
    return f" (in {last_frame.filename}, line {last_frame.lineno})"
