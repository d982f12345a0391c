"""What every sort of encoder is given, and the device that it runs on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Literal, Protocol, TypeVar

Value = TypeVar("Value")
#: With "model", the modules of a sentence-transformers model make the vector.
Pooling = Literal["mean", "cls", "last", "model"]
#: Datasets make their own encoders, so no argument could reach them.
encoding_device: ContextVar[str] = ContextVar("encoding_device", default="cpu")
#: Chunks are encoded side by side on up to so many cores. It changes no vector.
encoding_cores: ContextVar[int] = ContextVar("encoding_cores", default=1)


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


encoding_on = partial(setting, encoding_device)
