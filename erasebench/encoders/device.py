"""Where encoders run. Datasets make their own, so no argument could reach them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

encoding_device: ContextVar[str] = ContextVar("encoding_device", default="cpu")


@contextmanager
def encoding_on(device: str) -> Iterator[None]:
    token = encoding_device.set(device)
    try:
        yield
    finally:
        encoding_device.reset(token)
