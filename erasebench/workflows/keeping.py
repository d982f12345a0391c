"""Store results as they come, and hold on to those that the disk refuses."""

import tempfile
from contextlib import suppress
from pathlib import Path

from erasebench.errors import InputError, Note
from erasebench.evaluation.jobs import Job
from erasebench.render.spreadsheet import render_scores
from erasebench.results.result import Result
from erasebench.results.store import Store


class Keeper:
    """A full disk stops no cell. What it refused is tried again after each one."""

    def __init__(self, store: Store, say: Note) -> None:
        self._store, self._say = store, say
        self._unsaved: list[tuple[Result, str]] = []
        self._problem = ""

    def keep(self, job: Job) -> Result:
        result = job.result()
        self._unsaved.append((result, job.traceback))
        try:
            self._save(self._store)
        except InputError as error:
            if not self._problem:
                self._say(f"Warning: {error} The run goes on, and tries again after each cell.")
            self._problem = str(error)
        return result

    def close(self) -> None:
        """Write scores.csv. If results are still unsaved, put them elsewhere, and raise."""
        with suppress(InputError):
            self._save(self._store)
        if not self._unsaved:
            self._store.export_scores()
            return
        count = len(self._unsaved)
        try:
            spare = Path(tempfile.mkdtemp(prefix="erasebench-unsaved-"))
            self._save(Store(spare, self._say))
            rescue = (
                f"They are in {spare}. Copy its folder results into {self._store.folder}, and the "
                "same command reuses them."
            )
        except (InputError, OSError):
            self._say(render_scores([result for result, _ in self._unsaved]))
            rescue = "Their scores are printed above. The same command computes them again."
        raise InputError(f"{self._problem} Results that it did not take: {count}. {rescue}")

    def _save(self, store: Store) -> None:
        while self._unsaved:
            store.save(*self._unsaved[-1])
            self._unsaved.pop()
