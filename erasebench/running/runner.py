"""Run what is left to do, and store each result as soon as it exists."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from erasebench.files import require_writable, write_atomically
from erasebench.registry import Plugin
from erasebench.reporting.spreadsheet import render_scores
from erasebench.running.cell import run_job
from erasebench.running.jobs import Job
from erasebench.running.loading import Loaded, Loader
from erasebench.running.planned import Cell
from erasebench.running.progress import RunProgress, duration
from erasebench.running.results import Result
from erasebench.running.store import Store
from erasebench.running.survey import Survey
from erasebench.running.workers import in_workers


def run_cells(
    cells: Sequence[Cell],
    store: Store,
    say: Callable[[str], None],
    *,
    workers: int = 1,
    plugins: Sequence[Plugin] = (),
    loader: Loader | None = None,
) -> list[Result]:
    require_writable(store.folder / "results")
    loader = loader or Loader()
    jobs = Survey(store.read_all(), loader).jobs(cells)
    pending = [job for job in jobs if job.pending]
    workers = max(min(workers, len(pending)), 1)
    seconds = sum(job.expected_seconds for job in pending) / workers
    estimate = f", about {duration(seconds)}" * bool(pending)
    reused = sum(job.reused is not None for job in jobs)
    say(f"{len(jobs)} cells: {reused} stored, {len(pending)} to run{estimate}.")

    def keep(job: Job) -> Result:
        result = job.result()
        store.save(result, job.traceback)
        return result

    try:
        results = [keep(job) for job in jobs if not job.pending]
        with RunProgress(pending, workers) as progress:
            if workers == 1:
                finished = (
                    run_job(job, loaded) if loaded else job
                    for job, loaded in _with_data(pending, loader, progress)
                )
            else:
                work = _with_data(_longest_first(pending, loader), loader, progress)
                finished = in_workers(work, workers, plugins)
            with closing(finished):
                for job in finished:
                    results.append(keep(job))
                    progress.finished(job, results[-1])
        return results
    finally:
        everything = Store(store.folder, warn=lambda _: None).read_all()  # Already warned.
        write_atomically(store.folder / "scores.csv", render_scores(everything))


def _longest_first(jobs: Sequence[Job], loader: Loader) -> list[Job]:
    """Across datasets if all are in memory, and otherwise within each."""
    datasets = list(dict.fromkeys(job.cell.dataset for job in jobs))
    apart = not all(map(loader.holds, datasets))
    return sorted(
        jobs, key=lambda job: (apart * datasets.index(job.cell.dataset), -job.expected_seconds)
    )


def _with_data(
    jobs: Sequence[Job], loader: Loader, progress: RunProgress
) -> Iterator[tuple[Job, Loaded | None]]:
    """As each is about to start. A job whose data cannot be had again is settled, and gets none."""
    for job in jobs:
        progress.started(job)
        yield job, job.reload(loader)
