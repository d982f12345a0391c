"""Run one job in this process: fit its method unless a stored fit will do, and score the fit.

A *job* is the work that is left for one cell, which is one method on one dataset with one seed. Its
*pending* metrics are those without an outcome, and its *stages* fit the method and score the fit.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.interrupts import interruptible
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.evaluation.loader import LoadedData
from erasebench.evaluation.machine import environment, on_machine, subnormals_as_zero, warm_up
from erasebench.evaluation.stages import Fit, FitNeeded, Stages
from erasebench.planning.cell import Cell
from erasebench.results.result import Outcome


def run_job(job: Job, loaded: LoadedData, after_step: Callable[[], None] = lambda: None) -> Job:
    """Give every pending metric of the job an outcome, and return the job.

    Whatever a plugin raises becomes a skip or a failure in the job. `after_step` is called at the
    start, after the fit and after each metric, so that a worker can report its progress.
    """
    settings = job.cell.settings
    job.state.environment = environment(settings.device, settings.threads)
    outcomes_at_start = dict(job.state.outcomes)
    stored_fit = job.fit
    job.fit = None

    with cell_conditions(job.cell):
        start = time.monotonic()

        def finish_step() -> None:
            """Record the time so far, and tell the caller."""
            job.state.seconds = time.monotonic() - start
            after_step()

        finish_step()
        try:
            stages = stages_of(job.cell)(job.cell, loaded)
            if stored_fit:
                # If the stored fit does not serve, metrics stay pending, and a new fit follows.
                with suppress(FitNeeded, *PLUGIN_FAULTS):
                    score_pending_metrics(job, stages, stages.restore(stored_fit), finish_step)
            if job.pending:
                fit = stages.fit()
                stored_fit = None  # It is of no further use, and may be large.
                _adopt_new_fit(job, stages, fit, outcomes_at_start)
                finish_step()
                score_pending_metrics(job, stages, fit, finish_step)
        except PLUGIN_FAULTS as error:
            job.give_up(error)
            finish_step()
    return job


def score_pending_metrics(
    job: Job, stages: Stages, fit: Fit, after_metric: Callable[[], None] = lambda: None
) -> None:
    """Score a fit with each pending metric of the job. A metric's error stops no other."""
    scorer = stages.make_scorer(fit)
    for metric in job.pending:
        try:
            job.state.outcomes[metric.label] = scorer(metric)
        except PLUGIN_FAULTS as error:
            job.give_up(error, [metric])
        after_metric()


@contextmanager
def cell_conditions(cell: Cell) -> Iterator[None]:
    """Run the block with a cell's threads and device, its prints on stderr, and Ctrl-C working."""
    warm_up()
    with (
        redirect_stdout(sys.stderr),
        on_machine(cell.settings.threads, cell.settings.device),
        subnormals_as_zero(cell.settings.threads),
        interruptible(),
    ):
        yield


def _adopt_new_fit(
    job: Job, stages: Stages, fit: Fit, outcomes_at_start: dict[str, Outcome]
) -> None:
    """Record a new fit in the job, and drop whatever this run scored from the stored fit.

    `outcomes_at_start` are the skips and failures that the job had before it ran, which stay.
    """
    job.state.new_output = fit.hash
    job.state.outcomes = outcomes_at_start
    job.state.same_space = fit.same_space
    job.state.saved_bytes = fit.saved_bytes
    if job.max_fit_bytes:
        packed = stages.pack(fit)
        if packed.size <= job.max_fit_bytes:
            job.fit = packed
