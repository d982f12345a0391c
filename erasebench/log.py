"""How the core tells its user what is no error: notes go to a logger, and doubts are warnings."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("erasebench")


class Doubt(UserWarning):
    """Our own warnings. The command line shows each one, whatever the filters say."""


def warn(message: str) -> None:
    warnings.warn(message, Doubt, stacklevel=2)


@contextmanager
def diverted(to: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Within the block, notes go to this function, or nowhere."""

    def divert(record: logging.LogRecord) -> bool:
        to(record.getMessage())
        return False

    log.filters.insert(0, divert)
    try:
        yield
    finally:
        log.removeFilter(divert)


class _Stderr(logging.Handler):
    """A StreamHandler would miss the stream of a progress bar or a notebook, which comes later."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


log.addHandler(_Stderr())
log.setLevel(log.level or logging.INFO)
log.propagate = False
