"""Take one job through its two stages."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.interrupts import interruptible
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.evaluation.loading import Loaded
from erasebench.evaluation.machine import environment, on_machine, subnormals_as_zero, warm_up
from erasebench.evaluation.stages import Fit, FitNeeded, Stages
from erasebench.planning.cell import Cell


def run_job(job: Job, loaded: Loaded, after_step: Callable[[], None] = lambda: None) -> Job:
    """Settle every pending metric. Whatever a plugin raises ends up in the job."""
    found, settled, start = job.found, dict(job.found.outcomes), time.monotonic()
    found.environment = environment(job.cell.settings.device, job.cell.settings.threads)
    stored, job.fit = job.fit, None

    def stepped() -> None:
        found.seconds = time.monotonic() - start
        after_step()

    with cell_conditions(job.cell):
        start = time.monotonic()
        stepped()
        try:
            stages = stages_of(job.cell)(job.cell, loaded)
            with suppress(FitNeeded, *PLUGIN_FAULTS):
                if stored:
                    score(job, stages, stages.restored(stored), stepped)
            if job.pending:
                fit = stages.fit()
                found.outcomes, found.output, found.same_space = settled, fit.hash, fit.same_space
                found.saved_bytes = fit.saved_bytes
                if job.fit_bytes and (stored := stages.stored(fit)).size <= job.fit_bytes:
                    job.fit = stored
                stepped()
                score(job, stages, fit, stepped)
        except PLUGIN_FAULTS as error:
            job.give_up(error)
            stepped()
    return job


def score(job: Job, stages: Stages, fit: Fit, after: Callable[[], None] = lambda: None) -> None:
    scorer = stages.scorer(fit)
    for metric in job.pending:
        try:
            job.found.outcomes[metric.label] = scorer(metric)
        except PLUGIN_FAULTS as error:
            job.give_up(error, [metric])
        after()


@contextmanager
def cell_conditions(cell: Cell) -> Iterator[None]:
    warm_up()
    with (
        redirect_stdout(sys.stderr),
        on_machine(cell.settings.threads, cell.settings.device),
        subnormals_as_zero(cell.settings.threads),
        interruptible(),
    ):
        yield
