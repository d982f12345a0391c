"""Run what is left to do of some cells, and store each result as soon as it exists."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import joblib

from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.outlines import Outlines
from erasebench.evaluation.reuse import Reusable
from erasebench.evaluation.survey import Survey, reloaded
from erasebench.execution import cluster
from erasebench.execution.pool import Work, run_here
from erasebench.execution.progress import RunProgress
from erasebench.files import require_writable
from erasebench.limits import cells_at_once
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.request import Request
from erasebench.results.fits import Fits
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.text.wording import duration
from erasebench.workflows.keeping import Keeper
from erasebench.workflows.preparing import Setup, encoding_for


def surveyed(cells: Sequence[Cell], setup: Setup, loader: Loader) -> list[Job]:
    request = setup.request
    fits = Fits(request.out, request.keep_fits)
    reusable = Reusable(Store(request.out).read_all(), fits, setup.registry)
    outlines = Outlines(request.out, loader)
    with encoding_for(request):
        jobs = Survey(loader, reusable, outlines, runs_here=not request.scheduler).jobs(cells)
    outlines.save()
    return jobs


def run_cells(cells: Sequence[Cell], setup: Setup, loader: Loader | None = None) -> list[Result]:
    request, loader = setup.request, loader or Loader()
    require_writable(request.out / "results")
    with ExitStack() as stack:
        # First, so that a wrong address does not wait for the data.
        client = request.scheduler and stack.enter_context(cluster.connected(request.scheduler))
        jobs = surveyed(cells, setup, loader)
        pending = [job for job in jobs if job.pending]
        request = _within_the_cores(request, pending)
        workers = max(min(cluster.slots(client) if client else request.jobs, len(pending)), 1)
        _announce(jobs, pending, workers)
        if setup.own or request.trials:  # A suite's tables say it for each dataset.
            records = (job.data for job in jobs if job.data and not job.cell.withholds_class)
            for text in {text for each in records for text in each.warnings} - setup.said:
                setup.said.add(text)
                warn(text)

        keeper = stack.enter_context(closing(Keeper(request.out, request.keep_fits)))
        results = [keeper.keep(job) for job in jobs if not job.pending]
        progress = stack.enter_context(RunProgress(pending, workers))
        finished = _finished(pending, request, client, loader, progress)
        for job in stack.enter_context(closing(finished)):
            results.append(keeper.keep(job))
            progress.finished(job, results[-1])
        return results


def _announce(jobs: Sequence[Job], pending: Sequence[Job], workers: int) -> None:
    seconds = sum(job.expected_seconds for job in pending) / workers
    estimate = f", about {duration(seconds)}" if pending else ""
    reused = sum(bool(job.earned) and not job.pending for job in jobs)
    log.info(f"{len(jobs)} cells: {reused} stored, {len(pending)} to run{estimate}.")
    if count := sum(bool(job.upgrades) for job in pending):
        upgrades = sorted({upgrade for job in pending for upgrade in job.upgrades})
        log.info(f"Of those, {count} run again, since libraries changed: {', '.join(upgrades)}.")
    if count := sum(job.has_fit for job in pending):
        log.info(f"Of those, {count} have a stored fit to score from.")
    if count := sum(job.has_scores and not job.has_fit for job in pending):
        log.info(
            f"Of those, {count} have scores but no stored fit. Each is fitted again, and all its "
            "metrics are scored again, so that no result mixes two fits."
        )


def _within_the_cores(request: Request, pending: Sequence[Job]) -> Request:
    cores = joblib.cpu_count()  # Within the limits of a container or a batch job.
    most = max(cores // request.threads, 1)
    if request.fills_cores and request.device == "cpu" and not request.scheduler:
        sizes = {(sum(e.data.rows) + e.data.spare_rows, e.data.width) for e in pending if e.data}
        return replace(request, jobs=min([most, *(cells_at_once(*each) for each in sizes)]))
    if min(request.jobs, len(pending)) <= most:
        return request
    log.info(f"With {cores} cores and --threads {request.threads}, --jobs is lowered to {most}.")
    return replace(request, jobs=most)


def _finished(
    jobs: Sequence[Job], request: Request, client: Any, loader: Loader, progress: RunProgress
) -> Generator[Job, None, None]:
    def work(jobs: Sequence[Job]) -> Work:
        """Each job gets its data and its stored fit as it is about to start."""
        for job in jobs:
            progress.started(job)
            if job.has_fit and job.stored:
                job.fit = Fits(request.out, request.keep_fits).read(job.fit_key, job.stored.output)
            yield job, reloaded(job, loader)

    if client:
        remote = [job for job in jobs if not cluster.needs_local_files(job.cell)]
        jobs = [job for job in jobs if cluster.needs_local_files(job.cell)]
        if jobs:
            log.info(f"Cells that run here, since their finder reads its files: {len(jobs)}.")
        elif request.jobs > 1:
            log.info("--jobs has no effect, since the scheduler's workers run all the cells.")
        yield from cluster.on_cluster(work(_longest_first(remote, loader)), client, request)
    yield from run_here(work(_longest_first(jobs, loader) if request.jobs > 1 else jobs), request)


def _longest_first(jobs: Sequence[Job], loader: Loader) -> list[Job]:
    """Across datasets if all are in memory, and otherwise within each."""
    datasets = list(dict.fromkeys(job.cell.dataset for job in jobs))
    longest = sorted(jobs, key=lambda job: -job.expected_seconds)
    if all(map(loader.holds, datasets)):
        return longest
    return sorted(longest, key=lambda job: datasets.index(job.cell.dataset))
