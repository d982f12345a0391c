"""Run jobs on this machine: in worker processes, or in the caller's."""

from collections.abc import Generator, Iterator

from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded
from erasebench.evaluation.running import run_job
from erasebench.execution.messages import Report, classes_by_name, packed, unsendable
from erasebench.execution.worker import Worker, wait_for
from erasebench.planning.request import Request

#: Jobs with their data. One that has none is settled already.
Work = Iterator[tuple[Job, Loaded | None]]


def run_here(work: Work, request: Request) -> Generator[Job, None, None]:
    if request.jobs:
        return _in_workers(work, request)
    return (run_job(job, loaded) if loaded else job for job, loaded in work)


def _in_workers(work: Work, request: Request) -> Generator[Job, None, None]:
    """Yields the jobs as they finish. They are independent, so the order changes no result."""
    idle: list[Worker] = []
    busy: dict[Worker, tuple[Job, Loaded]] = {}
    try:
        while True:
            while len(busy) < request.jobs and (item := next(work, None)):
                job, loaded = item
                if loaded is None:
                    yield job
                    continue
                idle = idle or [Worker(request.plugin_files, (request.timeout, request.max_memory))]
                if refusal := _send(job, loaded, idle[-1], request):
                    yield _settled(job, loaded, refusal, request)
                else:
                    busy[idle.pop()] = (job, loaded)
            if not busy:
                return
            wait_for(list(busy))
            for worker in list(busy):
                if report := worker.result():
                    job, loaded = busy.pop(worker)
                    # What one cell leaves in memory must not count against the next.
                    if report.fault or request.max_memory:
                        worker.stop()
                    else:
                        idle.append(worker)
                    yield _settled(job, loaded, report, request)
    finally:
        for worker in (*idle, *busy):
            worker.stop()


def _send(job: Job, loaded: Loaded, worker: Worker, request: Request) -> Report | None:
    """A report if it cannot be sent."""
    named = classes_by_name(job, request.plugins)
    try:
        data = b"" if worker.holds is loaded else packed(loaded, named)
        message = packed((job, {}), named)
    except PLUGIN_FAULTS as error:
        return unsendable(error)
    worker.send(data, message)
    worker.holds = loaded
    return None


def _settled(job: Job, loaded: Loaded, report: Report, request: Request) -> Job:
    is_asked_for = request.jobs > 1 and not request.fills_cores
    if report.is_unreadable and not (is_asked_for or request.timeout or request.max_memory):
        return run_job(job, loaded)  # The worker was only there to survive a crash.
    return report.settle(job)
