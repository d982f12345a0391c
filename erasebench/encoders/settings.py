"""The types that all encoders share, and the settings for where they run.

The settings are context variables. Datasets make their own encoders, so no argument of the runner
could reach them.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, Protocol, TypeVar

Value = TypeVar("Value")

#: How the states of an input's tokens become one vector: their mean, the state of the CLS token,
#: or that of the last token. With "model", the modules of a sentence-transformers model decide.
Pooling = Literal["mean", "cls", "last", "model"]
#: The torch device on which encoders run.
encoding_device: ContextVar[str] = ContextVar("encoding_device", default="cpu")
#: The most cores on which chunks of inputs are encoded side by side. It changes no vector.
#: None stands for all.
encoding_cores: ContextVar[int | None] = ContextVar("encoding_cores", default=1)


class Readable(Protocol):
    """A file on disk or in an archive, such as a `pathlib.Path` or a `zipfile.Path`."""

    def read_bytes(self) -> bytes:
        """Return the file's content."""


@contextmanager
def set_within_block(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable this value until the block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def encoding_on(device: str) -> AbstractContextManager[None]:
    """Make encoders run on this torch device until the block ends."""
    return set_within_block(encoding_device, device)
