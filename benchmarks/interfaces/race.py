"""A *race* is one piece of work, done by erasebench and by a baseline."""

import resource
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

Size = Literal["small", "large"]
Work = Callable[[], object]
# Work is repeated until it has taken so many seconds in all, and its median time counts.
_LEAST_SECONDS = 3.0
_MOST_REPEATS = 2000


class Race(NamedTuple):
    """The two ways to do one piece of work."""

    #: What is done, and on how much data.
    work: str
    interface: Literal["command", "Python"]
    ours: Work
    baseline_name: str
    baseline: Work


#: A function of the size and a seed, which prepares the input of each of its races in turn.
Feature = Callable[[Size, int], Iterator[Race]]


def cpu_seconds(work: Work) -> float:
    """Return the processor's time for one call, with that of the processes which it starts."""
    seconds: list[float] = []
    while sum(seconds) < _LEAST_SECONDS and len(seconds) < _MOST_REPEATS:
        start = _clock()
        work()
        seconds.append(_clock() - start)
    return statistics.median(seconds)


def _clock() -> float:
    """Return the processor's time of this process so far, and of its ended children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
