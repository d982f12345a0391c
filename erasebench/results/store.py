"""Read and write an output folder's results, of which each cell has one JSON file.

A cell is one method on one dataset with one seed.
"""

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
    """The results in an output folder, which several runs may share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read_all(self, *, warns: bool = True) -> list[Result]:
        """Return every result. A damaged file is left out, and reported if `warns` is set."""
        results = []
        for path in sorted((self.folder / "results").rglob("[!.]*.json")):
            result = _read_result(path)
            if result:
                results.append(result)
            elif warns:
                warn(f"{path} is damaged and was left out. Running its cell replaces it.")
        return results

    def save(self, result: Result, traceback: str = "") -> Result:
        """Store a result without losing a good score, and return what its file now holds.

        A traceback is written beside the result. If there is none, an earlier traceback is deleted.
        """
        with self.locked():
            path = self.path_of(result)
            if traceback:
                write_atomically(self.traceback_of(result), traceback)
            else:
                with suppress(OSError):
                    self.traceback_of(result).unlink()
            old = _read_result(path)
            merged = merge_results(old, result) if old else result
            if merged != old:
                write_atomically(path, json.dumps(merged.model_dump(mode="json"), indent=1) + "\n")
            return merged

    def remove_abandoned_drafts(self) -> None:
        """Delete the half-written files of killed runs, also where this run will not write."""
        for folder in (*self.folder.glob("*/"), *self.folder.glob("results/**/")):
            remove_abandoned_drafts(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder's lock within the block, so that no other run's scores are overwritten.

        Where the lock cannot be had, the block runs anyway. Writes are still atomic, and they
        report any real failure of the disk.
        """
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS))
            yield

    def path_of(self, result: Result) -> Path:
        """Return a result's file: results/SUITE/PROFILE/DATASET/METHOD/seed-N.json.

        The protocol is the number of the rules for splitting and auditing. If that file holds a
        result of another protocol, the name is seed-N-protocol-P.json instead.
        """
        profile = result.profile
        if result.resized_to:
            profile += f"-{result.resized_to}-rows"
        # A finder may have the name of an eraser.
        method = f"finder-{result.eraser.label}" if result.finding else result.eraser.label
        names = (result.suite, profile, result.dataset.label, method)
        folder = Path(self.folder, "results", *map(file_name, names))

        usual = folder / f"seed-{result.seed}.json"
        with_protocol = folder / f"seed-{result.seed}-protocol-{result.protocol}.json"
        if with_protocol.exists():
            return with_protocol
        occupant = _read_result(usual)
        if occupant and occupant.protocol != result.protocol:
            return with_protocol
        return usual

    def traceback_of(self, result: Result) -> Path:
        """Return the path of the file that says why a result's cell failed."""
        return self.path_of(result).with_suffix(".traceback.txt")


def _read_result(path: Path) -> Result | None:
    """Return the result in a file, or None if the file is missing or damaged."""
    try:
        return parse(Result, path.read_bytes(), path, migrated_result)
    except OSError:
        return None
