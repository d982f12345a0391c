"""What every sort of encoder is given, and the device that it runs on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, Protocol

Pooling = Literal["mean", "cls"]
#: Datasets make their own encoders, so no argument could reach them.
encoding_device: ContextVar[str] = ContextVar("encoding_device", default="cpu")


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


@contextmanager
def encoding_on(device: str) -> Iterator[None]:
    token = encoding_device.set(device)
    try:
        yield
    finally:
        encoding_device.reset(token)
