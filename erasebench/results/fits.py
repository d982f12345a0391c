"""Stored fits, within a budget. They only save time: any of them may be deleted."""

import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.files import write_atomically
from erasebench.results.versioned import read_arrays, write_arrays

_GIGABYTES = 2
# Fits leave this much of a disk to the results.
_SPARE_BYTES = 100_000_000


class StoredFit(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: Literal[1] = 1
    #: A hash of the output, which tells two fits of one cell apart.
    output: str
    #: None if it was fitted elsewhere.
    seconds: float | None
    #: The header of a saved eraser, if it could be saved.
    eraser: str | None = None
    arrays: dict[str, Array] = Field({}, exclude=True)

    @property
    def size(self) -> int:
        return sum(each.nbytes for each in self.arrays.values()) + len(self.eraser or "") + 1000


class Fits:
    """A file is named KEY-OUTPUT-MILLISECONDS, so that none is opened until it is used."""

    def __init__(self, out: Path, gigabytes: float | None) -> None:
        self._folder, self._setting, self._given = out / "fits", out / ".keep-fits", gigabytes
        if gigabytes is None:
            with suppress(OSError, ValueError):
                gigabytes = float(self._setting.read_bytes())
        self.budget = 1e9 * (_GIGABYTES if gigabytes is None else gigabytes)

    def remember_budget(self) -> None:
        """Or the next command without the flag would delete what this one may keep."""
        if self._given is not None:
            write_atomically(self._setting, f"{self._given}\n")

    def has(self, key: str | None, output: str | None) -> bool:
        return any(self._files(key, output))

    def read(self, key: str | None, output: str | None) -> StoredFit | None:
        for path in self._files(key, output):
            with suppress(InputError):  # From a later release.
                if found := read_arrays(StoredFit, path):
                    return found[0].model_copy(update={"arrays": found[1]})
        return None

    def save(self, key: str, fit: StoredFit) -> None:
        """One that the disk has no room for is left out."""
        name = f"{key}-{fit.output}-{1000 * (fit.seconds or 0):.0f}.safetensors"
        with suppress(OSError, InputError):
            for path in self._files(key, fit.output):
                path.unlink()
            if shutil.disk_usage(self._folder.parent).free > fit.size + _SPARE_BYTES:
                write_arrays(self._folder / name, fit, fit.arrays)
        self.trim()

    def trim(self, wanted: Container[str] | None = None) -> None:
        """Delete those whose KEY-OUTPUT is not wanted, and then the quickest for their size."""
        found = []
        for path in self._files():
            with suppress(OSError, ValueError):  # Another run may share the folder.
                name, _, milliseconds = path.stem.rpartition("-")
                size = path.stat().st_size
                if wanted is None or name in wanted:
                    found.append((int(milliseconds) / (size or 1), size, path))
                else:
                    path.unlink()
        room = self.budget
        for _, size, path in sorted(found, reverse=True):
            if size <= room:
                room -= size
            else:
                path.unlink(missing_ok=True)

    def _files(self, key: str | None = None, output: str | None = None) -> list[Path]:
        any_hash = "[0-9a-f]" * 20  # Nothing else in the folder is ever deleted.
        return sorted(self._folder.glob(f"{key or any_hash}-{output or any_hash}-*.safetensors"))
