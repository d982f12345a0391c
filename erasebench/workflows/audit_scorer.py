"""Run an audit's metrics on some vectors, as a run would, but store nothing.

A *cell* is one eraser on one dataset with one seed. `stages` holds a cell with its data and split,
and a `Fit` holds an eraser's output.
"""

from collections.abc import Iterable
from dataclasses import replace

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.job_runner import cell_conditions, score_pending_metrics
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.machine import threads_at_hand
from erasebench.evaluation.stages import Fit
from erasebench.planning.components import Component
from erasebench.results.result import Outcome
from erasebench.text.wording import format_list

_MOST_ATTACKERS_NAMED = 12
# From this many rows on, more threads speed up an audit. They change its last digits, which does
# not matter, since no result is stored.
_ROWS_FOR_THREADS = 8000
_MOST_THREADS = 8


class AuditScorer:
    """Runs metrics on vectors of the cell's rows, and gathers the notes for the audit."""

    def __init__(self, stages: EraserStages) -> None:
        self._stages = stages
        self.notes = list(stages.loaded.data.notes)
        missing = stages.cell.settings.missing_attackers
        if missing:
            names = format_list(missing, _MOST_ATTACKERS_NAMED)
            self.notes.append(
                f"This is not the whole audit, since the suite leaves out {names}. "
                "With --max-leakage, they run too."
            )

    def score(self, Z: Array, metrics: Iterable[Component]) -> dict[str, Outcome]:
        """Return the outcomes as `score_fit` does, for vectors in the order of the split's rows."""
        return self.score_fit(Fit({ERASED: Z}), metrics)

    def score_fit(self, fit: Fit, metrics: Iterable[Component]) -> dict[str, Outcome]:
        """Return the outcome of each metric that has a value, by its label.

        If a metric is undefined for these vectors, the reason is added to the notes. If one fails,
        or is skipped for another reason, an InputError is raised.
        """
        cell = replace(self._stages.cell, metrics=tuple(metrics))
        if len(self._stages.split.rows) >= _ROWS_FOR_THREADS:
            threads = max(cell.settings.threads, min(threads_at_hand(), _MOST_THREADS))
            cell = replace(cell, settings=replace(cell.settings, threads=threads))
        job = Job(cell)
        with cell_conditions(cell):
            score_pending_metrics(job, self._stages, fit)
        for label, outcome in job.outcomes.items():
            if not outcome.is_final:
                raise InputError(f"{label} failed: {outcome.reason}")
            notes = [outcome.reason] if outcome.undefined else outcome.notes
            self.notes += [note for note in notes if note not in self.notes]
        return {label: outcome for label, outcome in job.outcomes.items() if outcome.status == "ok"}
