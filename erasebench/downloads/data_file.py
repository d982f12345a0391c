"""A publisher's file: found on disk, or downloaded, and checked either way."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from erasebench.downloads.download import (
    AUTOMATIC_MEGABYTES,
    DownloadError,
    download,
    require_online,
)
from erasebench.downloads.dry_run import is_dry, stop_if_dry
from erasebench.downloads.folders import cache_folder, data_folder, shortened
from erasebench.downloads.watching import watch
from erasebench.errors import Unavailable


@dataclass(frozen=True, kw_only=True)
class DataFile:
    """A raw file that a dataset or metric reads.

    Attributes:
        path: its place under `ERASEBENCH_DATA` and in the cache, such as "glove/glove.6B.zip".
        url: where to download it; if `manual`, the page where people get it.
        sha256: the checksum of the published file; for a `.gz` file, of its content, since mirrors
            compress differently. Without one, it never downloads by itself.
        megabytes: its size, if known. Up to 100 it downloads by itself; else `data fetch` does.
        alternatives: places of other forms that the reader accepts, such as an unpacked member.
            They are preferred, and have no fixed checksum.
        manual: its licence or host does not allow a download by a program.
        optional: a run goes on without it. `data fetch` still gets it.
        also_sha256: the checksums of other hosts' copies, which hold the same data in other bytes.
    """

    path: str
    url: str
    sha256: str | None
    megabytes: float | None
    alternatives: Sequence[str] = ()
    manual: bool = False
    optional: bool = False
    also_sha256: Sequence[str] = ()

    def get(self) -> Path:
        """The file on disk, downloaded first if need be. Raises `Unavailable` with the fix."""
        return obtain(self, "NAME")

    def checksum(self) -> str:
        """The SHA-256 of the file that `get` gives; for a `.gz` file, of its content."""
        return sha256_of(self.get())


def size_of(file: DataFile) -> str:
    if file.megabytes is None:
        return "size unknown"
    return f"{file.megabytes:,.0f} MB" if file.megabytes >= 1 else "under 1 MB"


def is_automatic(file: DataFile) -> bool:
    is_small = file.megabytes is not None and file.megabytes <= AUTOMATIC_MEGABYTES
    return is_small and bool(file.sha256) and not file.manual


def by_hand(file: DataFile) -> str:
    cached = shortened(cache_folder() / file.path)
    return f"get it from {file.url} and save it as $ERASEBENCH_DATA/{file.path} or as {cached}"


def obtain(file: DataFile, owner: str, *, any_size: bool = False) -> Path:
    """Find or download a file of the dataset or metric called `owner`."""
    found = find(file)
    if found and is_intact(file, found):
        return found
    cached = cache_folder() / file.path
    if found and found != cached:
        raise Unavailable(
            f"{found} is corrupt, or another version: its SHA-256 is not {file.sha256}. "
            f"Remove it, or replace it with a fresh copy from {file.url}."
        )
    state = "is corrupt in the cache" if found else "is not at hand"
    if file.manual:
        raise Unavailable(f"{file.path} {state}, and needs a manual download: {by_hand(file)}.")
    if not (is_automatic(file) or any_size):
        raise Unavailable(
            f"{file.path} ({size_of(file)}) {state}. "
            f"Run `erasebench data fetch {owner}` to download it, or {by_hand(file)}."
        )
    stop_if_dry(f"download {file.path} ({size_of(file)})")
    try:
        download(file.url, cached, lambda path: _has_checksum(file, path))
    except DownloadError as error:
        raise Unavailable(
            f"{file.path} {state}, and {error}. "
            f"Run `erasebench data fetch {owner}` to try again, or {by_hand(file)}."
        ) from None
    return cached


def state_of(file: DataFile, name: str) -> str:
    found = find(file)
    if found and is_intact(file, found):
        return f"at hand: {found}"
    if found:
        return f"corrupt: remove {found} and run `erasebench data fetch {name}`"
    if file.manual:
        return f"missing: {by_hand(file)}"
    if is_automatic(file):
        return "missing: downloads on first use"
    return f"missing: run `erasebench data fetch {name}`"


def places_of(file: DataFile) -> list[Path]:
    folders = [folder for folder in (data_folder(), cache_folder()) if folder]
    return [folder / path for folder in folders for path in (*file.alternatives, file.path)]


def find(file: DataFile) -> Path | None:
    watch(*(places := places_of(file)))
    return next((place for place in places if place.is_file()), None)


def can_be_had(file: DataFile, owner: str) -> bool:
    """It is on disk, or has now been downloaded. A dry run assumes that a download would work."""
    try:
        if not find(file):
            require_online(file.url)
            return is_automatic(file) if is_dry() else obtain(file, owner).exists()
    except (Unavailable, DownloadError):
        return False
    return True


def is_incomplete(files: Sequence[DataFile]) -> bool:
    return any(find(each) is None for each in files if not each.optional)


def is_intact(file: DataFile, found: Path) -> bool:
    return not found.match(file.path) or _has_checksum(file, found)


def _has_checksum(file: DataFile, path: Path) -> bool:
    return file.sha256 is None or sha256_of(path) in map(
        str.lower, [file.sha256, *file.also_sha256]
    )


def sha256_of(path: Path) -> str:
    watch(path)
    status = path.stat()
    return _sha256(path.absolute(), status.st_mtime_ns, status.st_size)


@cache
def _sha256(path: Path, _modified: int, _size: int) -> str:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return "damaged"
