"""In a dry run, inputs that are not on disk yet are neither downloaded nor computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from erasebench.errors import Unavailable

_is_dry = ContextVar("is_dry", default=False)


@contextmanager
def dry_run() -> Iterator[None]:
    token = _is_dry.set(True)
    try:
        yield
    finally:
        _is_dry.reset(token)


def is_dry() -> bool:
    return _is_dry.get()


def stop_if_dry(work: str) -> None:
    if is_dry():
        raise Unavailable(f"A real run would first {work}.")
