"""What the benchmarks share."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from erasebench.errors import unknown_name
from erasebench.evaluation.machine import environment, limited_threads, warm_up

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def print_ratio(work: str, baseline: float, ours: float, detail: str = "") -> None:
    print(f"{work}: {baseline:.2f} s against our {ours:.2f} s, {baseline / ours:.1f}x. {detail}")


def run_chosen(benchmarks: Mapping[str, Callable[[], None]]) -> None:
    """Those named on the command line, or all, on one thread."""
    for name in sys.argv[1:]:
        if name not in benchmarks:
            sys.exit(unknown_name("benchmark", name, benchmarks))
    machine = environment("cpu", 1)
    print(f"{machine['processor']}, {machine['cores']} cores; {machine['versions']}")
    warm_up()
    for name in sys.argv[1:] or benchmarks:
        with limited_threads(1):
            benchmarks[name]()
        sys.stdout.flush()
