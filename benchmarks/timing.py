"""Timing, printing and the command line, which the benchmarks share."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from erasebench.errors import unknown_name
from erasebench.evaluation.machine import environment, limited_threads, warm_up

T = TypeVar("T")


def time_call(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """Call `work` `repeats` times, and return the median seconds and the last call's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def print_ratio(title: str, baseline: float, ours: float, detail: str = "") -> None:
    """Print the baseline's seconds, our seconds, and how many times faster we are."""
    print(f"{title}: {baseline:.2f} s against our {ours:.2f} s, {baseline / ours:.1f}x. {detail}")


def run_benchmarks(benchmarks: Mapping[str, Callable[[], None]]) -> None:
    """Run the benchmarks that the command line names, or else all of them, on one thread."""
    names = sys.argv[1:] or list(benchmarks)
    for name in names:
        if name not in benchmarks:
            sys.exit(unknown_name("benchmark", name, benchmarks))

    machine = environment("cpu", 1)
    print(f"{machine['processor']}, {machine['cores']} cores; {machine['versions']}")
    warm_up()
    for name in names:
        with limited_threads(1):
            benchmarks[name]()
        sys.stdout.flush()
