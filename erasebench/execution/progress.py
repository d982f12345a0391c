"""Progress on stderr: a bar if there is a terminal, and otherwise a line for each cell."""

from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from erasebench.evaluation.jobs import Job
from erasebench.log import log
from erasebench.results.result import Result
from erasebench.text.wording import duration

# The erasers' own guesses weigh as much as this many seconds of measurement.
_PRIOR_SECONDS = 20


class RunProgress:
    """Estimates the time left from the erasers' guesses, scaled by how right they were so far."""

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        self._workers = workers
        self._count, self._done = len(jobs), 0
        self._expected = sum(job.expected_seconds for job in jobs)
        self._expected_so_far = self._spent = 0.0
        console = Console(stderr=True, soft_wrap=True)
        self._bar = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=self._expected)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def started(self, job: Job) -> None:
        self._bar.update(
            self._task,
            description=f"{self._done}/{self._count}, {self._time_left()}; running {job.cell}",
        )

    def finished(self, job: Job, result: Result) -> None:
        seconds, how = job.state.seconds, ""
        if job.state.new_output and job.has_scores:
            how = ", fitted and scored again in full"
        elif job.has_fit:
            how = ", from its stored fit"
        self._done += 1
        self._spent += seconds
        self._expected_so_far += job.expected_seconds
        self._bar.update(self._task, completed=self._expected_so_far)
        if not self._bar.disable and result.status != "failed":
            return  # The bar says enough, and the tables stay on the screen.
        left = f"; {self._time_left()}" if self._done < self._count else ""
        log.info(
            f"[{self._done}/{self._count}] {job.cell}: {result.status} ({seconds:.1f} s{how}){left}"
        )

    def _time_left(self) -> str:
        pace = (self._spent + _PRIOR_SECONDS) / (self._expected_so_far + _PRIOR_SECONDS)
        seconds = (self._expected - self._expected_so_far) * pace / self._workers
        return f"about {duration(seconds)} left"
