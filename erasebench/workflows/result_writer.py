"""Store results and fits as their jobs finish, and hold on to results that the disk refuses.

A *job* is the work on one *cell*, which is one method on one dataset with one seed. A stored *fit*
is what fitting the cell's method gave, which is kept so that further metrics need no new fit.
"""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from erasebench.errors import InputError
from erasebench.evaluation.jobs import Job
from erasebench.files import write_atomically
from erasebench.log import log, warn
from erasebench.render.spreadsheet import render_scores
from erasebench.results.fits import Fits
from erasebench.results.result import Result
from erasebench.results.store import Store


class _Unsaved(NamedTuple):
    """A result that is still to be written, with the traceback of any failure."""

    result: Result
    traceback: str


class ResultWriter:
    """The writer of a run's output folder. Call `close` when the run ends.

    A full disk stops no cell. Results that could not be written are tried again with each later
    result. `keep_fits` is the room for stored fits in gigabytes, or None for the amount that the
    folder remembers.
    """

    def __init__(self, out: Path, keep_fits: float | None) -> None:
        self._store = Store(out)
        self._fits = Fits(out, keep_fits)
        self._unsaved: list[_Unsaved] = []
        self._disk_error = ""
        # The key and the output hash of each fit that this run has made.
        self._new_fits: list[tuple[str | None, str]] = []
        self._store.remove_abandoned_drafts()
        self._fits.remember_budget()

    def write(self, job: Job) -> Result:
        """Store a finished job's result and fit, and return the result with the requested scores.

        The stored result may also hold the scores of metrics that earlier runs asked for.
        """
        result = job.result()
        self._unsaved.append(_Unsaved(result, job.state.traceback))
        try:
            self._write_unsaved(self._store)
        except InputError as error:
            if not self._disk_error:
                warn(f"{error} The run goes on, and tries again after each cell.")
            self._disk_error = str(error)
        if job.state.new_output:
            self._new_fits.append((job.fit_key, job.state.new_output))
            if job.fit:
                self._fits.save(str(job.fit_key), job.fit)
        job.fit = None  # Jobs stay in memory until the run ends, and a fit may be large.
        return result.model_copy(update={"scores": result.scores[: len(job.cell.metrics)]})

    def close(self) -> None:
        """Write scores.csv and delete unused fits, or raise `InputError` if results are unsaved."""
        with suppress(InputError):
            self._write_unsaved(self._store)
        if self._unsaved:
            count = len(self._unsaved)
            advice = self._rescue_unsaved()
            raise InputError(f"{self._disk_error} Results that it did not take: {count}. {advice}")

        with self._store.locked():
            results = self._store.read_all(warns=False)  # Damage was reported at the start.
            write_atomically(self._store.folder / "scores.csv", render_scores(results))
            fits_in_use = {(result.fit_key, result.output) for result in results}
            self._fits.trim(fits_in_use)
        lost = [fit for fit in self._new_fits if fit in fits_in_use and not self._fits.has(*fit)]
        if self._fits.budget and lost:
            log.info(f"Fits that found no room: {len(lost)}. --keep-fits GB gives them more.")

    def _rescue_unsaved(self) -> str:
        """Write the unsaved results to a temporary folder or to the log, and say where they are."""
        try:
            folder = Path(tempfile.mkdtemp(prefix="erasebench-unsaved-"))
            self._write_unsaved(Store(folder))
        except (InputError, OSError):
            log.info(render_scores([unsaved.result for unsaved in self._unsaved]))
            return "Their scores are printed above. The same command computes them again."
        return (
            f"They are in {folder}. Copy its folder results into {self._store.folder}, and the "
            "same command reuses them."
        )

    def _write_unsaved(self, store: Store) -> None:
        """Write the unsaved results, newest first. If that raises, the rest stay on the list."""
        while self._unsaved:
            result, traceback = self._unsaved[-1]
            stored = store.save(result, traceback)
            self._unsaved.pop()
            # The store keeps an earlier run's scores if this run failed or was skipped.
            if stored.rerun_fault and not all(score.is_final for score in result.scores):
                log.info(f"{result.cell}: the scores of its earlier run stay in the folder.")
