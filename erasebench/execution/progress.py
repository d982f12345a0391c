"""Show a run's progress on stderr: a bar in a terminal, and otherwise a line for each job.

A job is the work that is left for one cell, which is one method on one dataset with one seed.
"""

from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from erasebench.evaluation.jobs import Job
from erasebench.log import log
from erasebench.results.result import Result
from erasebench.text.wording import format_duration

# The pace is the time spent divided by the time expected. Adding this many seconds to both keeps
# the pace near 1 until enough jobs have finished to measure it.
_PRIOR_SECONDS = 20


class RunProgress:
    """A context manager that displays how many jobs are done, and how long the others will take.

    The time left is the sum of the jobs' own estimates, scaled by the pace so far, and divided by
    the number of `workers`.
    """

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        self._workers = workers
        self._n_jobs = len(jobs)
        self._n_done = 0
        self._expected_total = sum(job.expected_seconds for job in jobs)
        # The seconds that the finished jobs were expected to take, and those that they took.
        self._expected_so_far = 0.0
        self._spent = 0.0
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
        self._task = self._bar.add_task("", total=self._expected_total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def started(self, job: Job) -> None:
        """Show beside the bar that this job is now running."""
        description = f"{self._n_done}/{self._n_jobs}, {self._time_left()}; running {job.cell}"
        self._bar.update(self._task, description=description)

    def finished(self, job: Job, result: Result) -> None:
        """Advance the bar, and print a line on the job if there is no bar or the job failed."""
        self._n_done += 1
        self._spent += job.state.seconds
        self._expected_so_far += job.expected_seconds
        self._bar.update(self._task, completed=self._expected_so_far)
        if not self._bar.disable and result.status != "failed":
            return  # The bar says enough, and more lines would push the tables off the screen.

        details = f"{job.state.seconds:.1f} s"
        if job.state.new_output and job.has_scores:
            details += ", fitted and scored again in full"
        elif job.has_fit:
            details += ", from its stored fit"
        line = f"[{self._n_done}/{self._n_jobs}] {job.cell}: {result.status} ({details})"
        if self._n_done < self._n_jobs:
            line += f"; {self._time_left()}"
        log.info(line)

    def _time_left(self) -> str:
        """Return the estimate of the remaining time, as in "about 3 min left"."""
        pace = (self._spent + _PRIOR_SECONDS) / (self._expected_so_far + _PRIOR_SECONDS)
        seconds = (self._expected_total - self._expected_so_far) * pace / self._workers
        return f"about {format_duration(seconds)} left"
