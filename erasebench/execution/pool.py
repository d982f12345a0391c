"""Run jobs on this machine: in worker processes, or in the caller's."""

from collections.abc import Generator, Iterator
from pathlib import Path

from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.eraser_stages import run_job
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded
from erasebench.execution.limits import Execution
from erasebench.execution.messages import Report, classes_by_name, packed, unsendable
from erasebench.execution.worker import Worker, wait_for

#: Jobs with their data. One that has none is settled already.
Work = Iterator[tuple[Job, Loaded | None]]


def in_this_process(work: Work) -> Generator[Job, None, None]:
    for job, loaded in work:
        yield run_job(job, loaded) if loaded else job


def in_workers(work: Work, execution: Execution) -> Generator[Job, None, None]:
    """Yields the jobs as they finish. They are independent, so the order changes no result."""
    files = [each for each in execution.plugins if isinstance(each, Path)]
    idle: list[Worker] = []
    busy: dict[Worker, tuple[Job, Loaded]] = {}
    try:
        while True:
            while len(busy) < execution.jobs and (item := next(work, None)):
                job, loaded = item
                if loaded is None:
                    yield job
                    continue
                idle = idle or [Worker(files, execution.limits)]
                if refusal := _send(job, loaded, idle[-1], execution):
                    yield _settled(job, loaded, refusal, execution)
                else:
                    busy[idle.pop()] = (job, loaded)
            if not busy:
                return
            wait_for(list(busy))
            for worker in list(busy):
                if report := worker.result():
                    job, loaded = busy.pop(worker)
                    # What one cell leaves in memory must not count against the next.
                    if report.fault or execution.limits.gigabytes:
                        worker.stop()
                    else:
                        idle.append(worker)
                    yield _settled(job, loaded, report, execution)
    finally:
        for worker in (*idle, *busy):
            worker.stop()


def _send(job: Job, loaded: Loaded, worker: Worker, execution: Execution) -> Report | None:
    """A report if it cannot be sent."""
    named = classes_by_name(job.cell, execution.plugins)
    try:
        data = b"" if worker.holds is loaded else packed(loaded, named)
        message = packed((job, {}), named)
    except PLUGIN_FAULTS as error:
        return unsendable(error)
    worker.send(data, message)
    worker.holds = loaded
    return None


def _settled(job: Job, loaded: Loaded, report: Report, execution: Execution) -> Job:
    if report.is_unreadable and execution.jobs == 1 and not execution.limits:
        return run_job(job, loaded)  # The worker was only there to survive a crash.
    return job.take(report)
