"""How the core tells its user things that are not errors.

A note goes to the logger `log`, which prints it on stderr. A doubt about the input or a result is a
Python warning, issued by `warn`. A command's output on stdout may hold the same warnings again, so
that a saved copy of it is complete. `warnings_on_screen` tells a command which ones would then be
read twice.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("erasebench")
# The text of each warning that the running command has printed on stderr.
_printed_warnings: set[str] = set()


class Doubt(UserWarning):
    """The class of our own warnings. The command line shows each one, whatever the filters say."""


def warn(message: str) -> None:
    """Issue a Python warning of the class `Doubt`."""
    warnings.warn(message, Doubt, stacklevel=2)


@contextmanager
def print_warnings_plainly() -> Iterator[None]:
    """Print each warning within the block on stderr as "Warning: ...", with no file or line."""

    def print_warning(message: Warning | str, *_: object, **__: object) -> None:
        """Print one warning, unless the command has printed it before, and remember its text."""
        if str(message) in _printed_warnings:
            return
        _printed_warnings.add(str(message))
        print(f"Warning: {message}", file=sys.stderr, flush=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", Doubt)
        warnings.showwarning = print_warning
        try:
            yield
        finally:
            _printed_warnings.clear()


def stdout_joins_stderr() -> bool:
    """Return whether stdout and stderr end up together: in one terminal, or through `2>&1`."""
    try:
        # On Windows, the files of a console cannot be compared.
        if sys.stdout.isatty() and sys.stderr.isatty():
            return True
        return os.name == "posix" and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):  # A stream is absent, closed, or only in memory.
        return False


def warnings_on_screen() -> frozenset[str]:
    """Return the warnings that whoever reads stdout has seen already, and so need not be repeated.

    These are the ones that `print_warnings_plainly` has printed, if stdout joins stderr.
    """
    if not stdout_joins_stderr():
        return frozenset()
    return frozenset(_printed_warnings)


@contextmanager
def divert_notes(to: Callable[[str], None] | None = None) -> Iterator[None]:
    """Print no notes within the block. If a function `to` is given, it gets the text of each."""

    def divert(record: logging.LogRecord) -> bool:
        """Pass the note on to the function, and tell the logger to drop it."""
        if to is not None:
            to(record.getMessage())
        return False

    log.filters.insert(0, divert)  # In front, so that the innermost block gets the notes.
    try:
        yield
    finally:
        log.removeFilter(divert)


@contextmanager
def silence_library(logger_name: str) -> Iterator[None]:
    """Hide all warnings within the block, and all that a library's logger says but its errors."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


class _StderrHandler(logging.Handler):
    """A handler that prints on whatever `sys.stderr` is at the time.

    A StreamHandler would miss the stream that a progress bar or a notebook puts there later.
    """

    def emit(self, record: logging.LogRecord) -> None:
        """Print the record's message."""
        print(self.format(record), file=sys.stderr, flush=True)


log.addHandler(_StderrHandler())
log.setLevel(log.level or logging.INFO)  # A level that the user has set before the import is kept.
log.propagate = False
