"""Progress on stderr: a line for each cell, and a bar if there is a terminal."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from erasebench.evaluation.jobs import Job
from erasebench.results.result import Result

# The erasers' own guesses weigh as much as this many seconds of measurement.
_PRIOR_SECONDS = 20


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class RunProgress:
    """Estimates the time left from the erasers' guesses, scaled by how right they were so far."""

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        self._workers = workers
        self._starts: dict[int, float] = {}
        self._count, self._done = len(jobs), 0
        self._expected = sum(job.expected_seconds for job in jobs)
        self._expected_so_far = self._spent = 0.0
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=self._expected)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def started(self, job: Job) -> None:
        self._starts[id(job)] = time.monotonic()
        self._bar.update(self._task, description=f"{self._time_left()}; running {job.cell}")

    def finished(self, job: Job, result: Result) -> None:
        seconds = time.monotonic() - self._starts.pop(id(job))
        seconds = job.report.seconds if job.report else seconds  # Without its wait in a queue.
        self._done += 1
        self._spent += seconds
        self._expected_so_far += job.expected_seconds
        self._bar.update(self._task, completed=self._expected_so_far)
        left = f"; {self._time_left()}" if self._done < self._count else ""
        self._console.print(
            f"[{self._done}/{self._count}] {job.cell}: {result.status} ({seconds:.1f} s){left}",
            emoji=False,
        )

    def _time_left(self) -> str:
        pace = (self._spent + _PRIOR_SECONDS) / (self._expected_so_far + _PRIOR_SECONDS)
        seconds = (self._expected - self._expected_so_far) * pace / self._workers
        return f"about {duration(seconds)} left"
