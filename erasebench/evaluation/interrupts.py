"""Make Ctrl-C and SIGTERM reach the runner, whatever a plugin catches."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C end the cell. scikit-learn's MLPs catch it, and return half trained."""
    if threading.current_thread() is not threading.main_thread() or (
        signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise _Interrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        with suppress(_Interrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():  # Even if a plugin caught everything, its result is not to be trusted.
        raise KeyboardInterrupt


@contextmanager
def terminable() -> Iterator[None]:
    """Make SIGTERM, which a batch system sends at its time limit, raise `Terminated`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def terminate(*_: object) -> None:
        raise Terminated

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class Terminated(BaseException):
    """By SIGTERM."""


class _Interrupt(BaseException):
    """Not a KeyboardInterrupt, so that it passes through code that catches those."""
