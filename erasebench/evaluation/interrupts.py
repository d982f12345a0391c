"""Make Ctrl-C and SIGTERM reach the runner, whatever a plugin catches."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


class Terminated(BaseException):
    """By SIGTERM, which a batch system sends at its time limit."""


class _Interrupt(BaseException):
    """Not a KeyboardInterrupt, so that it passes through code that catches those."""


@contextmanager
def raising(number: signal.Signals, error: type[BaseException]) -> Iterator[list[int]]:
    """Within the block, the signal raises the error. Yields the signals that have come."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        raise error

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, number, signal.signal(number, handle))
        yield received


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C end the cell. scikit-learn's MLPs catch it, and return half trained."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    with raising(signal.SIGINT, _Interrupt) as received, suppress(_Interrupt):
        yield
    if received:  # Even if a plugin caught everything, its result is not to be trusted.
        raise KeyboardInterrupt
