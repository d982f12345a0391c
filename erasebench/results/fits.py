"""Keep fitted methods on disk within a budget, so that a new metric needs no training.

Stored fits only save time, and any of them may be deleted. A fit is found by two hashes: its key,
which covers all that it depends on, and the hash of its output, which tells apart two fits that
have the same key.
"""

import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.files import write_atomically
from erasebench.results.digests import DIGEST_LENGTH
from erasebench.results.versioned import read_arrays, write_arrays

_DEFAULT_GIGABYTES = 2
# Fits leave this much of a disk free for the results.
_SPARE_BYTES = 100_000_000
# A file's own header takes about this much.
_HEADER_BYTES = 1000
# Only files that match this are ever deleted, whatever else a user puts into the folder.
_ANY_HASH = "[0-9a-f]" * DIGEST_LENGTH


class StoredFit(BaseModel):
    """A fit in the form in which it is written to disk, and sent to and from workers."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: Literal[1] = 1
    #: The hash of the method's output.
    output: str
    #: How long the fit took, or None if the vectors were erased elsewhere.
    seconds: float | None
    #: The header of the saved eraser as JSON, or None if the method cannot be saved.
    eraser: str | None = None
    #: The output or a part of it, and the saved eraser's arrays.
    arrays: dict[str, Array] = Field({}, exclude=True)

    @property
    def size(self) -> int:
        """About how many bytes the fit's file takes."""
        array_bytes = sum(array.nbytes for array in self.arrays.values())
        return array_bytes + len(self.eraser or "") + _HEADER_BYTES


class _FitFile(NamedTuple):
    """A stored fit's file. These sort by how much time they save for their size."""

    milliseconds_per_byte: float
    size: int
    path: Path


class Fits:
    """The stored fits of an output folder.

    A file is named KEY-OUTPUT-MILLISECONDS, after the fit's two hashes and the time that it took.
    So no file has to be opened until it is used.
    Without `gigabytes`, the budget is the one that the folder remembers, or else 2 GB.
    """

    def __init__(self, out: Path, gigabytes: float | None) -> None:
        self._folder = out / "fits"
        self._budget_file = out / ".keep-fits"
        self._given_gigabytes = gigabytes
        if gigabytes is None:
            try:
                gigabytes = float(self._budget_file.read_bytes())
            except (OSError, ValueError):
                gigabytes = _DEFAULT_GIGABYTES
        #: The bytes that all fits together may take.
        self.budget = 1e9 * gigabytes

    def remember_budget(self) -> None:
        """Write down a given budget, so that the next command without the flag keeps as much."""
        if self._given_gigabytes is not None:
            write_atomically(self._budget_file, f"{self._given_gigabytes}\n")

    def has(self, key: str | None, output: str | None) -> bool:
        """Return whether a fit with this key and this output hash is stored."""
        return bool(self._files(key, output))

    def read(self, key: str | None, output: str | None) -> StoredFit | None:
        """Return the fit with this key and this output hash, or None if none can be read."""
        for path in self._files(key, output):
            try:
                content = read_arrays(StoredFit, path)
            except InputError:  # A later release wrote it.
                continue
            if content:
                header, arrays = content
                return header.model_copy(update={"arrays": arrays})
        return None

    def save(self, key: str, fit: StoredFit) -> None:
        """Store a fit if the disk has room for it, and delete what then exceeds the budget."""
        milliseconds = 1000 * (fit.seconds or 0)
        path = self._folder / f"{key}-{fit.output}-{milliseconds:.0f}.safetensors"
        with suppress(OSError, InputError):
            for earlier_copy in self._files(key, fit.output):
                earlier_copy.unlink()
            if shutil.disk_usage(self._folder.parent).free > fit.size + _SPARE_BYTES:
                write_arrays(path, fit, fit.arrays)
        self.trim()

    def trim(self, wanted: Container[tuple[str | None, str | None]] | None = None) -> None:
        """Delete fits until the rest is within the budget, keeping the slowest for their size.

        If `wanted` is given, first delete every fit whose key and output hash are not in it.
        """
        files = []
        for path in self._files():
            with suppress(OSError, ValueError):  # Another run may delete a file meanwhile.
                key, output, milliseconds = path.stem.split("-")
                size = path.stat().st_size
                if wanted is None or (key, output) in wanted:
                    files.append(_FitFile(int(milliseconds) / (size or 1), size, path))
                else:
                    path.unlink()
        room = self.budget
        for file in sorted(files, reverse=True):
            if file.size <= room:
                room -= file.size
            else:
                file.path.unlink(missing_ok=True)

    def _files(self, key: str | None = None, output: str | None = None) -> list[Path]:
        """Return the files with this key and this output hash. None stands for any."""
        return sorted(self._folder.glob(f"{key or _ANY_HASH}-{output or _ANY_HASH}-*.safetensors"))
