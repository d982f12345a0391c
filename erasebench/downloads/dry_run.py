"""The switch for a dry run, in which inputs that are not on disk are not downloaded or encoded."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from erasebench.errors import Unavailable

_is_dry = ContextVar("is_dry", default=False)


@contextmanager
def dry_run() -> Iterator[None]:
    """Make the block a dry run, in which `stop_if_dry` raises."""
    token = _is_dry.set(True)
    try:
        yield
    finally:
        _is_dry.reset(token)


def is_dry() -> bool:
    """Return whether this is a dry run."""
    return _is_dry.get()


def stop_if_dry(work: str) -> None:
    """Raise `Unavailable` in a dry run, to say what would be done, such as "download x.zip"."""
    if is_dry():
        raise Unavailable(f"A real run would first {work}.")
