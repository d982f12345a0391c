"""Store results and fits as they come, and hold on to results that the disk refuses."""

import tempfile
from contextlib import suppress
from pathlib import Path

from erasebench.errors import InputError
from erasebench.evaluation.jobs import Job
from erasebench.files import write_atomically
from erasebench.log import log, warn
from erasebench.render.spreadsheet import render_scores
from erasebench.results.fits import Fits
from erasebench.results.result import Result
from erasebench.results.store import Store


class Keeper:
    """A full disk stops no cell. What it refused is tried again after each one."""

    def __init__(self, out: Path, keep_fits: float | None) -> None:
        self._store, self._fits = Store(out), Fits(out, keep_fits)
        self._unsaved: list[tuple[Result, str]] = []
        self._problem = ""
        self._fitted: list[tuple[str | None, str]] = []
        self._store.remove_abandoned_drafts()
        self._fits.remember_budget()

    def keep(self, job: Job) -> Result:
        """Returns the result with only the metrics that were asked for."""
        result = job.result()
        self._unsaved.append((result, job.state.traceback))
        try:
            self._save(self._store)
        except InputError as error:
            if not self._problem:
                warn(f"{error} The run goes on, and tries again after each cell.")
            self._problem = str(error)
        if job.state.new_output:
            self._fitted.append((job.fit_key, job.state.new_output))
            if job.fit:
                self._fits.save(str(job.fit_key), job.fit)
        job.fit = None
        return result.model_copy(update={"scores": result.scores[: len(job.cell.metrics)]})

    def close(self) -> None:
        """Write scores.csv. If results are still unsaved, put them elsewhere, and raise."""
        with suppress(InputError):
            self._save(self._store)
        if not self._unsaved:
            with self._store.locked():
                stored = self._store.read_all(warns=False)  # The survey has warned.
                write_atomically(self._store.folder / "scores.csv", render_scores(stored))
                used = {(result.fit_key, result.output) for result in stored}
                self._fits.trim({f"{key}-{output}" for key, output in used})
            lost = sum(not self._fits.has(*fit) for fit in self._fitted if fit in used)
            if self._fits.budget and lost:
                log.info(f"Fits that found no room: {lost}. --keep-fits GB gives them more.")
            return
        count = len(self._unsaved)
        try:
            spare = Path(tempfile.mkdtemp(prefix="erasebench-unsaved-"))
            self._save(Store(spare))
            rescue = (
                f"They are in {spare}. Copy its folder results into {self._store.folder}, and the "
                "same command reuses them."
            )
        except (InputError, OSError):
            log.info(render_scores([result for result, _ in self._unsaved]))
            rescue = "Their scores are printed above. The same command computes them again."
        raise InputError(f"{self._problem} Results that it did not take: {count}. {rescue}")

    def _save(self, store: Store) -> None:
        while self._unsaved:
            stored = store.save(*self._unsaved[-1])
            result, _ = self._unsaved.pop()
            if stored.rerun_fault and not all(score.is_final for score in result.scores):
                log.info(f"{result.cell}: the scores of its earlier run stay in the folder.")
