"""Show how each eraser's fit grows with the rows: python -m benchmarks.growth [ERASER ...]

Memory is the growth of the resident set during the fit, in a process of its own. Linux only.
"""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import run_benchmarks, time_call
from erasebench.contracts.parameters import defaults
from erasebench.evaluation.machine import limited_threads
from erasebench.registry import Registry

_ROWS = 4000
_WIDTH = 64
#: An eraser gets those of these settings that it has. Time is in proportion to the budgets among
#: them, so small values hide no growth and make the run short.
_SETTINGS = {
    "epochs": 2,
    "rounds": 5,
    "stages": 2,
    "steps": 100,
    "game_steps": 500,
    "random_state": 0,
}


class FitCost(NamedTuple):
    """The time that one fit took, and the memory that it added to the process."""

    seconds: float
    megabytes: float


def _measure_fit(name: str, n_rows: int) -> FitCost:
    """Fit the named eraser on made-up rows of two classes, and return what that cost."""
    eraser_class = Registry().get("eraser", name).item
    parameters = defaults(eraser_class)
    eraser = eraser_class(**{key: value for key, value in _SETTINGS.items() if key in parameters})

    rng = np.random.default_rng(0)
    labels, task = rng.integers(2, size=(2, n_rows))
    X = rng.standard_normal((n_rows, _WIDTH), dtype=np.float32)
    X[labels == 1, :8] = 1 + 2 * X[labels == 1, :8]
    X[:, 8] += task

    with limited_threads(1):
        # Libraries load on first use, which must not count.
        warm_up_eraser = eraser_class(**eraser_class.check_parameters)
        warm_up_eraser.fit(X[:200], task[:200], concept=labels[:200])
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
        megabytes_before = _peak_megabytes()
        seconds, _ = time_call(lambda: eraser.fit(X, task, concept=labels))
    return FitCost(seconds, _peak_megabytes() - megabytes_before)


def _peak_megabytes() -> float:
    """Return the largest resident set that this process has had since the peak was reset."""
    status = Path("/proc/self/status").read_text()
    kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return kilobytes / 1000


def print_growth(name: str) -> None:
    """Print the cost of fitting the named eraser on 4,000 rows, and on ten times as many."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["erasebench.execution.preload"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        small, large = pool.map(partial(_measure_fit, name), (_ROWS, 10 * _ROWS))
    print(
        f"{name:16} {small.seconds:6.2f} s to {large.seconds:6.2f} s "
        f"({large.seconds / small.seconds:4.1f}x), "
        f"{small.megabytes:4.0f} MB to {large.megabytes:4.0f} MB"
    )


if __name__ == "__main__":
    names = [offer.name for offer in Registry().all("eraser") if offer.built_in]
    run_benchmarks({name: partial(print_growth, name) for name in names})
