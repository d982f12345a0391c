"""A folder of results: one JSON file per cell."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from erasebench.files import file_name, remove_abandoned_drafts, write_atomically
from erasebench.log import warn
from erasebench.results.merge import merge_results
from erasebench.results.migrations import migrated_result
from erasebench.results.result import Result
from erasebench.results.versioned import parse

# A run that was suspended while it held the lock stalls another for this long at most.
_LOCK_SECONDS = 60


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read_all(self, *, warns: bool = True) -> list[Result]:
        """Every result. A damaged file is reported and left out."""
        results = []
        for path in sorted((self.folder / "results").rglob("[!.]*.json")):
            if result := _read(path):
                results.append(result)
            elif warns:
                warn(f"{path} is damaged and was left out. Running its cell replaces it.")
        return results

    def save(self, result: Result, traceback: str = "") -> Result:
        """Store a result without losing a good score, and return what its file now holds."""
        with self.locked():
            path = self.path_of(result)
            if traceback:
                write_atomically(self.traceback_of(result), traceback)
            else:
                with suppress(OSError):
                    self.traceback_of(result).unlink()
            old = _read(path)
            stored = merge_results(old, result) if old else result
            if stored != old:
                write_atomically(path, json.dumps(stored.model_dump(mode="json"), indent=1) + "\n")
            return stored

    def remove_abandoned_drafts(self) -> None:
        """Remove what killed runs left, also beside the results that this run will not write."""
        for folder in (*self.folder.glob("*/"), *self.folder.glob("results/**/")):
            remove_abandoned_drafts(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Another run may share the folder, and what it adds must not be written over."""
        with ExitStack() as stack:
            # Where nothing can be locked, writes are still atomic; and they name any real fault.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS))
            yield

    def path_of(self, result: Result) -> Path:
        entrant = f"finder-{result.eraser.label}" if result.finding else result.eraser.label
        size = f"-{result.resized_to}-rows" if result.resized_to else ""
        names = (result.suite, result.profile + size, result.dataset.label, entrant)
        usual = Path(self.folder, "results", *map(file_name, names), f"seed-{result.seed}.json")
        # The cell's first protocol has the usual name, and others stand beside it.
        beside = usual.with_stem(f"{usual.stem}-protocol-{result.protocol}")
        is_taken = beside.exists() or (_read(usual) or result).protocol != result.protocol
        return beside if is_taken else usual

    def traceback_of(self, result: Result) -> Path:
        return self.path_of(result).with_suffix(".traceback.txt")


def _read(path: Path) -> Result | None:
    try:
        return parse(Result, path.read_bytes(), path, migrated_result)
    except OSError:
        return None
