"""Run what is left to do of some cells, and store each result as soon as it exists.

A *cell* is one method on one dataset with one seed. Its *job* says what is stored for it, and is
*pending* if some metric is still to be computed. A stored *fit* is what fitting the method gave,
from which further metrics can be scored.
"""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import joblib

from erasebench.evaluation.job_builder import JobBuilder, load_job_data
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import Loader
from erasebench.evaluation.stored_results import StoredResults
from erasebench.evaluation.summary_cache import SummaryCache
from erasebench.execution import cluster
from erasebench.execution.pool import Work, run_here
from erasebench.execution.progress import RunProgress
from erasebench.files import require_writable
from erasebench.limits import cells_at_once
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.request import Execution, Workers
from erasebench.results.fits import Fits
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.text.wording import format_duration
from erasebench.workflows.result_writer import ResultWriter
from erasebench.workflows.setup import Setup, encoding_cores_of


class Runner:
    """Runs cells in this process, in workers or on a cluster, and reuses what a folder has stored.

    One runner may run several rounds of cells, as in tuning. Loaded data is kept between them.
    """

    def __init__(self, setup: Setup, execution: Execution) -> None:
        self._setup = setup
        self._execution = execution
        self._loader = Loader()
        self._given_warnings: set[str] = set()

    def build_jobs(self, cells: Sequence[Cell], *, as_if_new: bool = False) -> list[Job]:
        """Return a job for each cell, which says what is stored for it and what is left to do.

        With `as_if_new`, stored results are ignored, so each job tells the whole cost of its cell.
        """
        out = self._execution.out
        results = [] if as_if_new else Store(out).read_all()
        stored_results = StoredResults(results, self._fits(), self._setup.registry)
        summaries = SummaryCache(out, self._loader)
        runs_here = not self._execution.workers.scheduler
        with encoding_cores_of(self._setup.hardware):
            jobs = JobBuilder(
                self._loader, stored_results, summaries, runs_here=runs_here
            ).build_all(cells)
        summaries.save()
        return jobs

    def run(self, cells: Sequence[Cell]) -> list[Result]:
        """Compute whatever these cells still lack, and return the result of each."""
        execution = self._execution
        require_writable(execution.out / "results")
        with ExitStack() as stack:
            # Connect first, so that a wrong address is refused before any data is loaded.
            client = None
            if execution.workers.scheduler:
                client = stack.enter_context(cluster.connected(execution.workers.scheduler))

            jobs = self.build_jobs(cells)
            pending = [job for job in jobs if job.pending]
            workers = self._workers_for(pending)
            slots = cluster.slots(client) if client else workers.jobs
            at_once = max(min(slots, len(pending)), 1)
            _announce(jobs, pending, at_once)
            self._warn_about_the_data(jobs)

            writer = stack.enter_context(closing(ResultWriter(execution.out, execution.keep_fits)))
            results = [writer.write(job) for job in jobs if not job.pending]
            progress = stack.enter_context(RunProgress(pending, at_once))
            finished = self._finished_jobs(pending, workers, client, progress)
            for job in stack.enter_context(closing(finished)):
                result = writer.write(job)
                results.append(result)
                progress.finished(job, result)
            return results

    def _fits(self) -> Fits:
        """Return the fits that the results folder has stored."""
        return Fits(self._execution.out, self._execution.keep_fits)

    def _warn_about_the_data(self, jobs: Sequence[Job]) -> None:
        """Print each warning about the data once, in tuning or on the user's own data.

        In any other run, the tables show those warnings.
        """
        if self._setup.user_data is None and not self._setup.selection.is_tuning:
            return
        for job in jobs:
            if job.data is None or job.cell.withholds_class:
                continue
            for warning in job.data.warnings:
                if warning not in self._given_warnings:
                    self._given_warnings.add(warning)
                    warn(warning)

    def _workers_for(self, pending: Sequence[Job]) -> Workers:
        """Return the requested workers, with as many processes as the cores and memory allow."""
        workers = self._execution.workers
        hardware = self._setup.hardware
        cores = joblib.cpu_count()  # Within the limits of a container or a batch job.
        most_workers = max(cores // hardware.threads, 1)
        # `workers.jobs` is a number of processes. With `fills_cores`, the user left that to us.
        if workers.fills_cores and hardware.device == "cpu" and not workers.scheduler:
            records = [job.data for job in pending if job.data]
            sizes = {(sum(data.rows) + data.spare_rows, data.width) for data in records}
            memory_limits = [cells_at_once(rows, width) for rows, width in sizes]
            return replace(workers, jobs=min([most_workers, *memory_limits]))
        if min(workers.jobs, len(pending)) <= most_workers:
            return workers
        log.info(
            f"With {cores} cores and --threads {hardware.threads}, --jobs is lowered to "
            f"{most_workers}."
        )
        return replace(workers, jobs=most_workers)

    def _finished_jobs(
        self, jobs: Sequence[Job], workers: Workers, client: Any, progress: RunProgress
    ) -> Generator[Job, None, None]:
        """Run the jobs, on the Dask `client` if there is one, and yield each as it finishes."""
        plugins = self._setup.selection.plugins
        local = list(jobs)
        if client:
            local = [job for job in jobs if cluster.needs_local_files(job.cell)]
            remote = [job for job in jobs if not cluster.needs_local_files(job.cell)]
            if local:
                log.info(f"Cells that run here, since their finder reads its files: {len(local)}.")
            elif workers.jobs > 1:
                log.info("--jobs has no effect, since the scheduler's workers run all the cells.")
            work = self._with_inputs(self._longest_first(remote), progress)
            yield from cluster.on_cluster(work, client, workers, plugins)
        if workers.jobs > 1:
            local = self._longest_first(local)
        yield from run_here(self._with_inputs(local, progress), workers, plugins)

    def _with_inputs(self, jobs: Sequence[Job], progress: RunProgress) -> Work:
        """Yield each job with its data and its stored fit, which are read just before it starts."""
        for job in jobs:
            progress.started(job)
            if job.has_fit and job.stored:
                job.fit = self._fits().read(job.fit_key, job.stored.output)
            yield job, load_job_data(job, self._loader)

    def _longest_first(self, jobs: Sequence[Job]) -> list[Job]:
        """Return the slowest jobs first, so that no worker is left with a long one at the end.

        Unless all datasets are in memory, the jobs of each stay together, so that it loads once.
        """
        datasets = list(dict.fromkeys(job.cell.dataset for job in jobs))
        longest_first = sorted(jobs, key=lambda job: -job.expected_seconds)
        if all(self._loader.holds(dataset) for dataset in datasets):
            return longest_first
        return sorted(longest_first, key=lambda job: datasets.index(job.cell.dataset))


def _announce(jobs: Sequence[Job], pending: Sequence[Job], at_once: int) -> None:
    """Tell the user how many cells will run, for how long, and why stored ones run again."""
    stored = sum(1 for job in jobs if job.reused_scores and not job.pending)
    summary = f"{len(jobs)} cells: {stored} stored, {len(pending)} to run"
    if pending:
        seconds = sum(job.expected_seconds for job in pending) / at_once
        summary += f", about {format_duration(seconds)}"
    log.info(f"{summary}.")

    upgraded = [job for job in pending if job.upgrades]
    if upgraded:
        changes = ", ".join(sorted({change for job in upgraded for change in job.upgrades}))
        log.info(f"Of those, {len(upgraded)} run again, since libraries changed: {changes}.")
    with_fit = [job for job in pending if job.has_fit]
    if with_fit:
        log.info(f"Of those, {len(with_fit)} have a stored fit to score from.")
    without_fit = [job for job in pending if job.has_scores and not job.has_fit]
    if without_fit:
        log.info(
            f"Of those, {len(without_fit)} have scores but no stored fit. Each is fitted again, "
            "and all its metrics are scored again, so that no result mixes two fits."
        )
