"""Run what is left to do, and store each result as soon as it exists."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from erasebench.errors import Note
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.machine import usable_cores
from erasebench.evaluation.survey import Survey
from erasebench.execution import cluster
from erasebench.execution.limits import Execution
from erasebench.execution.pool import Work, in_this_process, in_workers
from erasebench.execution.progress import RunProgress, duration
from erasebench.files import require_writable
from erasebench.planning.cell import Cell
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.workflows.keeping import Keeper


def run_cells(
    cells: Sequence[Cell],
    store: Store,
    say: Note,
    execution: Execution = Execution(),  # noqa: B008
    loader: Loader | None = None,
) -> list[Result]:
    require_writable(store.folder / "results")
    loader = loader or Loader()
    with ExitStack() as stack:
        # First, so that a wrong address does not wait for the data.
        client = execution.scheduler and stack.enter_context(cluster.connected(execution.scheduler))
        jobs = Survey(store.read_all(), loader, runs_here=not client).jobs(cells)
        pending = [job for job in jobs if job.pending]
        execution = _within_the_cores(execution, pending, say)
        workers = max(min(cluster.slots(client) if client else execution.jobs, len(pending)), 1)
        seconds = sum(job.expected_seconds for job in pending) / workers
        estimate = f", about {duration(seconds)}" * bool(pending)
        reused = sum(job.reused is not None for job in jobs)
        say(f"{len(jobs)} cells: {reused} stored, {len(pending)} to run{estimate}.")

        keeper = stack.enter_context(closing(Keeper(store, say)))
        results = [keeper.keep(job) for job in jobs if not job.pending]
        progress = stack.enter_context(RunProgress(pending, workers))
        finished = _finished(pending, execution, client, loader, progress, say)
        for job in stack.enter_context(closing(finished)):
            results.append(keeper.keep(job))
            progress.finished(job, results[-1])
        return results


def _within_the_cores(execution: Execution, pending: Sequence[Job], say: Note) -> Execution:
    threads = max((job.cell.settings.threads for job in pending), default=1)
    most = max(usable_cores() // threads, 1)
    if min(execution.jobs, len(pending)) <= most:
        return execution
    say(f"With {usable_cores()} cores and --threads {threads}, --jobs is lowered to {most}.")
    return replace(execution, jobs=most)


def _finished(
    jobs: Sequence[Job],
    execution: Execution,
    client: Any,
    loader: Loader,
    progress: RunProgress,
    say: Note,
) -> Generator[Job, None, None]:
    if client:
        remote = [job for job in jobs if not cluster.needs_local_files(job.cell)]
        jobs = [job for job in jobs if cluster.needs_local_files(job.cell)]
        if jobs:
            say(f"Cells that run on this machine, since their finder reads its files: {len(jobs)}.")
        work = _with_data(_longest_first(remote, loader), loader, progress)
        yield from cluster.on_cluster(work, client, execution, say)
    work = _with_data(
        _longest_first(jobs, loader) if execution.jobs > 1 else jobs, loader, progress
    )
    yield from in_workers(work, execution) if execution.jobs else in_this_process(work)


def _longest_first(jobs: Sequence[Job], loader: Loader) -> list[Job]:
    """Across datasets if all are in memory, and otherwise within each."""
    datasets = list(dict.fromkeys(job.cell.dataset for job in jobs))
    apart = not all(map(loader.holds, datasets))
    return sorted(
        jobs, key=lambda job: (apart * datasets.index(job.cell.dataset), -job.expected_seconds)
    )


def _with_data(jobs: Sequence[Job], loader: Loader, progress: RunProgress) -> Work:
    """As each is about to start. A job whose data cannot be had again is settled, and gets none."""
    for job in jobs:
        progress.started(job)
        yield job, job.reload(loader)
