"""Run what is left to do, and store each result as soon as it exists."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from erasebench.running.cell import run_job
from erasebench.running.jobs import Job
from erasebench.running.loading import Loader
from erasebench.running.results import Result
from erasebench.running.store import Store


class Observer(Protocol):
    def started(self, job: Job) -> None: ...

    def finished(self, job: Job, result: Result) -> None: ...


def run_jobs(jobs: Sequence[Job], store: Store, loader: Loader, observer: Observer) -> list[Result]:
    def keep(job: Job) -> Result:
        result = job.result()
        store.save(result, job.traceback)
        return result

    results = [keep(job) for job in jobs if not job.pending]
    for job in _in_this_process([job for job in jobs if job.pending], loader, observer):
        results.append(keep(job))
        observer.finished(job, results[-1])
    return results


def _in_this_process(jobs: Iterable[Job], loader: Loader, observer: Observer) -> Iterator[Job]:
    """The executor. Jobs are independent, so any order of completion gives the same results."""
    for job in jobs:
        observer.started(job)
        yield run_job(job, loader)
