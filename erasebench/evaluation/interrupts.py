"""Make Ctrl-C and SIGTERM end a run, even if a plugin catches exceptions."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


class Terminated(BaseException):
    """Raised on SIGTERM, which a batch system sends at its time limit."""


class _Interrupt(BaseException):
    """Raised on Ctrl-C in place of `KeyboardInterrupt`, to pass through code that catches that."""


@contextmanager
def raise_on_signal(
    signal_number: signal.Signals, error: type[BaseException]
) -> Iterator[list[int]]:
    """Make a signal raise an error within the block, and yield a list of the signals received.

    Only the main thread can handle signals, so in any other this has no effect.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def handle(number: int, frame: FrameType | None) -> None:
        """Note the signal, and raise the error."""
        received.append(number)
        raise error

    previous_handler = signal.signal(signal_number, handle)
    try:
        yield received
    finally:
        signal.signal(signal_number, previous_handler)


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C end the block with a `KeyboardInterrupt`, even if code within it catches that.

    scikit-learn's MLPs catch it, and return half trained. If the program has its own handler for
    Ctrl-C, this changes nothing.
    """
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    with raise_on_signal(signal.SIGINT, _Interrupt) as received, suppress(_Interrupt):
        yield
    # A plugin may have caught everything and carried on. Its result is then not to be trusted.
    if received:
        raise KeyboardInterrupt
