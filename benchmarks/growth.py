"""Each fit at ten times the rows: python -m benchmarks.growth [ERASER ...]

Memory is the growth of the resident set during the fit, in a process of its own. Linux only.
"""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import run_chosen, timed
from erasebench.contracts.parameters import defaults
from erasebench.evaluation.machine import limited_threads
from erasebench.registry import Registry

_ROWS, _WIDTH = 4000, 64
# Time is in proportion to these, so small values hide no growth and make the run short.
_BUDGETS = {"epochs": 2, "rounds": 5, "stages": 2, "steps": 100, "game_steps": 500}


def _measure(name: str, rows: int) -> tuple[float, float]:
    cls = Registry().get("eraser", name).item
    given: dict[str, Any] = {**_BUDGETS, "random_state": 0}
    eraser = cls(**{key: given[key] for key in given.keys() & defaults(cls).keys()})
    rng = np.random.default_rng(0)
    labels, task = rng.integers(2, size=(2, rows))
    X = rng.standard_normal((rows, _WIDTH), dtype=np.float32)
    X[labels == 1, :8] = 1 + 2 * X[labels == 1, :8]
    X[:, 8] += task
    with limited_threads(1):
        cheap = cls(**cls.check_parameters)
        cheap.fit(X[:200], task[:200], concept=labels[:200])  # Libraries load on first use.
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = _peak_megabytes()
        seconds, _ = timed(lambda: eraser.fit(X, task, concept=labels))
    return seconds, _peak_megabytes() - before


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def compare(name: str) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["erasebench.execution.preload"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        small, large = pool.map(partial(_measure, name), (_ROWS, 10 * _ROWS))
    print(
        f"{name:16} {small[0]:6.2f} s to {large[0]:6.2f} s ({large[0] / small[0]:4.1f}x), "
        f"{small[1]:4.0f} MB to {large[1]:4.0f} MB"
    )


if __name__ == "__main__":
    names = [offer.name for offer in Registry().all("eraser") if offer.built_in]
    run_chosen({name: partial(compare, name) for name in names})
