"""Run jobs on this machine: in worker processes, or in the caller's own process.

A *cell* is one method on one dataset with one seed, and a *job* is the work that is left for one
cell. A worker answers each job with a `JobReport`, which holds its scores or an error message.
"""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.job_runner import run_job
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import LoadedData
from erasebench.execution.messages import (
    JobReport,
    classes_sent_by_name,
    pickle_message,
    unsendable_report,
)
from erasebench.execution.worker import Limits, Worker, wait_for
from erasebench.planning.request import Workers
from erasebench.registry import Plugin

#: Jobs with their data. A job whose data could not be loaded has None, and is already finished.
Work = Iterator[tuple[Job, LoadedData | None]]


def run_here(work: Work, workers: Workers, plugins: Sequence[Plugin]) -> Generator[Job, None, None]:
    """Run the jobs, and yield each as it finishes. Their order changes no result.

    `workers.jobs` is the number of worker processes. If it is 0, the jobs run in this process.
    """
    if workers.jobs:
        yield from _Pool(workers, plugins).run(work)
        return
    for job, loaded in work:
        yield run_job(job, loaded) if loaded else job


class _Pool:
    """Worker processes, which are started as they are needed and then run one job after another."""

    def __init__(self, workers: Workers, plugins: Sequence[Plugin]) -> None:
        self._settings = workers
        self._plugins = plugins
        self._idle: list[Worker] = []
        self._busy: dict[Worker, tuple[Job, LoadedData]] = {}

    def run(self, work: Work) -> Generator[Job, None, None]:
        """Yield each job as it finishes, and stop all workers at the end or after an error."""
        try:
            yield from self._fill(work)
            while self._busy:
                wait_for(list(self._busy))
                yield from self._collect()
                yield from self._fill(work)
        finally:
            for worker in (*self._idle, *self._busy):
                worker.stop()

    def _fill(self, work: Work) -> Iterator[Job]:
        """Start jobs until all workers are busy, and yield those that end without a worker."""
        while len(self._busy) < self._settings.jobs and (item := next(work, None)):
            job, loaded = item
            if loaded is None:
                yield job
                continue
            unsendable = self._start(job, loaded)
            if unsendable:
                yield self._finish(job, loaded, unsendable)

    def _start(self, job: Job, loaded: LoadedData) -> JobReport | None:
        """Send the job to an idle worker. Return None, or a report if it cannot be pickled."""
        if not self._idle:
            files = [plugin for plugin in self._plugins if isinstance(plugin, Path)]
            limits = Limits(self._settings.timeout, self._settings.max_memory)
            self._idle.append(Worker(files, limits))
        worker = self._idle[-1]
        named_classes = classes_sent_by_name(job, self._plugins)
        try:
            # A worker keeps its last job's data, which need not be sent again.
            data = b"" if worker.last_data is loaded else pickle_message(loaded, named_classes)
            # A local worker reads the same source files, so it gets no hashes to check them by.
            message = pickle_message((job, {}), named_classes)
        except PLUGIN_FAULTS as error:
            return unsendable_report(error)
        worker.send(data, message)
        worker.last_data = loaded
        self._busy[self._idle.pop()] = (job, loaded)
        return None

    def _collect(self) -> Iterator[Job]:
        """Yield the job of each worker that has reported, and free or stop that worker."""
        for worker in list(self._busy):
            report = worker.poll()
            if not report:
                continue
            job, loaded = self._busy.pop(worker)
            # Under a limit on memory, what one cell leaves behind must not count against the next.
            if report.fault or self._settings.max_memory:
                worker.stop()
            else:
                self._idle.append(worker)
            yield self._finish(job, loaded, report)

    def _finish(self, job: Job, loaded: LoadedData, report: JobReport) -> Job:
        """Copy the report into the job, and return the job.

        A job that could not be sent runs in this process instead, unless the user asked for
        several workers or for a limit.
        """
        settings = self._settings
        user_asked_for_workers = settings.jobs > 1 and not settings.fills_cores
        needs_worker = user_asked_for_workers or settings.timeout or settings.max_memory
        if report.is_unsendable and not needs_worker:
            return run_job(job, loaded)  # The worker was only there to survive a crash.
        return report.apply_to(job)
