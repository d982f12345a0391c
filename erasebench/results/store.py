"""A folder of results: one JSON file per cell."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from erasebench.errors import Note, newer_format
from erasebench.files import file_name, write_atomically
from erasebench.render.spreadsheet import render_scores
from erasebench.results.result import FORMAT, Result

# A run that was suspended while it held the lock stalls another for this long at most.
_LOCK_SECONDS = 60


class Store:
    def __init__(self, folder: Path, warn: Note) -> None:
        self.folder = folder
        self._warn = warn

    def read_all(self) -> list[Result]:
        """Every result. A damaged file is reported and left out."""
        results = []
        for path in sorted((self.folder / "results").rglob("[!.]*.json")):
            if result := _read(path):
                results.append(result)
            else:
                self._warn(f"{path} is damaged and was left out. Running its cell replaces it.")
        return results

    def save(self, result: Result, traceback: str = "") -> None:
        """Store a result, without losing a score that still holds."""
        with self._locked():
            self._save(result, traceback)

    def export_scores(self) -> None:
        with self._locked():
            everything = Store(self.folder, warn=lambda _: None).read_all()  # Already warned.
            write_atomically(self.folder / "scores.csv", render_scores(everything))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Another run may share the folder, and what it adds must not be written over."""
        with ExitStack() as stack:
            # Where nothing can be locked, writes are still atomic; and they name any real fault.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS))
            yield

    def _save(self, result: Result, traceback: str) -> None:
        path = self.path_of(result)
        if traceback:
            write_atomically(self.traceback_of(result), traceback)
        else:
            with suppress(OSError):
                self.traceback_of(result).unlink()
        old = _read(path)
        merged = _merge(old, result) if old else result
        if merged != old:
            write_atomically(path, json.dumps(merged.model_dump(mode="json"), indent=1) + "\n")

    def path_of(self, result: Result) -> Path:
        return self.folder / "results" / cell_path(result)

    def traceback_of(self, result: Result) -> Path:
        return self.path_of(result).with_suffix(".traceback.txt")


def cell_path(result: Result) -> Path:
    """Results with the same path are of one cell, and replace each other."""
    entrant = f"{'finder-' * bool(result.finding)}{result.eraser.label}"
    size = f"-{result.resized_to}-rows" if result.resized_to else ""
    names = (result.suite, result.profile + size, result.dataset.label, entrant)
    return Path(*map(file_name, names), f"seed-{result.seed}.json")


def _read(path: Path) -> Result | None:
    try:
        return parse_result(path.read_bytes(), path)
    except OSError:
        return None


def parse_result(text: bytes, path: Path) -> Result | None:
    """None if it is damaged."""
    try:
        content = json.loads(text)
        version = content["format"]
        if version <= FORMAT:
            return Result.model_validate(content)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    raise newer_format(path, version, FORMAT)


def _merge(old: Result, new: Result) -> Result:
    earned = {score.label: score for score in old.scores if score.is_final}
    if new.fit_key is None and earned:
        return old  # The data is not at hand this time, which does not undo what it gave.
    if new.fit_key != old.fit_key:
        return new
    for score in new.scores:
        if score.is_final or score.status == "failed" or score.label not in earned:
            earned[score.label] = score
    return new.model_copy(update={"scores": list(earned.values())})
