"""A publisher's file: find it on disk or download it, and check it either way.

Files are looked for first in the user's own folder, which `ERASEBENCH_DATA` names, and then in the
cache. Downloads go only into the cache.
"""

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
from erasebench.downloads.folders import abbreviate_home, cache_folder, data_folder
from erasebench.downloads.stamps import watch
from erasebench.errors import Unavailable


@dataclass(frozen=True, kw_only=True)
class DataFile:
    """A raw file that a dataset or metric reads.

    Attributes:
        path: its path under `ERASEBENCH_DATA` and in the cache, such as "glove/glove.6B.zip".
        url: where to download it; if `manual`, the page where people get it.
        sha256: the checksum of the published file; for a `.gz` file, of its content, since mirrors
            compress differently. Without one, only `data fetch` downloads the file.
        megabytes: its size, if known. A file of up to 100 MB is downloaded on first use, and a
            larger one only by `erasebench data fetch`.
        alternatives: paths of other forms that the reader accepts, such as an unpacked member.
            They are preferred, and have no fixed checksum.
        manual: whether its licence or host forbids a download by a program.
        optional: whether a run goes on without it. `data fetch` still gets it.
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
        """Return the file's path on disk, after a download if need be.

        If the file cannot be had, this raises `Unavailable` with what the user can do.
        """
        return obtain(self, owner="NAME")  # The advice then reads `erasebench data fetch NAME`.

    def checksum(self) -> str:
        """Return the SHA-256 of the file that `get` gives; for a `.gz` file, of its content."""
        return sha256_of(self.get())


def obtain(file: DataFile, owner: str, *, any_size: bool = False) -> Path:
    """Return the path of an intact copy of the file, after a download if need be.

    Raise `Unavailable` with what the user can do if there is none.

    Args:
        owner: the name of the dataset or metric that needs the file, for that advice.
        any_size: whether to download the file even if it is large, or has no checksum.
    """
    path = find_on_disk(file)
    if path and _is_intact(file, path):
        return path
    cache_path = cache_folder() / file.path
    if path and path != cache_path:  # The user's own files are never replaced.
        raise Unavailable(
            f"{path} is corrupt, or another version: its SHA-256 is not {file.sha256}. "
            f"Remove it, or replace it with a fresh copy from {file.url}."
        )

    problem = "is corrupt in the cache" if path else "is not at hand"
    if file.manual:
        raise Unavailable(
            f"{file.path} {problem}, and needs a manual download: {_manual_instructions(file)}."
        )
    if not (is_automatic(file) or any_size):
        raise Unavailable(
            f"{file.path} ({describe_size(file)}) {problem}. "
            f"Run `erasebench data fetch {owner}` to download it, or {_manual_instructions(file)}."
        )
    stop_if_dry(f"download {file.path} ({describe_size(file)})")
    try:
        download(file.url, cache_path, lambda candidate: _matches_checksum(file, candidate))
    except DownloadError as error:
        raise Unavailable(
            f"{file.path} {problem}, and {error}. "
            f"Run `erasebench data fetch {owner}` to try again, or {_manual_instructions(file)}."
        ) from None
    return cache_path


def try_to_obtain(file: DataFile, owner: str) -> bool:
    """Return whether the file is on disk, after trying a download if it is small enough.

    A dry run downloads nothing, and assumes that such a download would work. `owner` is the name of
    the dataset or metric that needs the file.
    """
    try:
        if find_on_disk(file):
            return True
        require_online(file.url)
        if is_dry():
            return is_automatic(file)
        return obtain(file, owner).exists()
    except (Unavailable, DownloadError):
        return False


def candidate_paths(file: DataFile) -> list[Path]:
    """Return every path at which the file is looked for, the preferred one first."""
    folders = [folder for folder in (data_folder(), cache_folder()) if folder]
    return [folder / path for folder in folders for path in (*file.alternatives, file.path)]


def find_on_disk(file: DataFile) -> Path | None:
    """Return the preferred copy of the file on disk, or None. Its checksum is not checked."""
    paths = candidate_paths(file)
    watch(*paths)  # All of them, since a copy that appears later may be preferred.
    return next((path for path in paths if path.is_file()), None)


def lacks_required_file(files: Sequence[DataFile]) -> bool:
    """Return whether any of the files that is not optional is missing from the disk."""
    return any(find_on_disk(file) is None for file in files if not file.optional)


def is_automatic(file: DataFile) -> bool:
    """Return whether the file is downloaded on first use: small, checksummed and not manual."""
    is_small = file.megabytes is not None and file.megabytes <= AUTOMATIC_MEGABYTES
    return is_small and bool(file.sha256) and not file.manual


def describe_size(file: DataFile) -> str:
    """Return the file's size in words, such as "12 MB"."""
    if file.megabytes is None:
        return "size unknown"
    if file.megabytes < 1:
        return "under 1 MB"
    return f"{file.megabytes:,.0f} MB"


def describe_state(file: DataFile, owner: str) -> str:
    """Say whether the file is at hand, corrupt or missing, and what the user can do about it.

    `owner` is the name of the dataset or metric that needs the file.
    """
    path = find_on_disk(file)
    if path and _is_intact(file, path):
        return f"at hand: {path}"
    if path:
        return f"corrupt: remove {path} and run `erasebench data fetch {owner}`"
    if file.manual:
        return f"missing: {_manual_instructions(file)}"
    if is_automatic(file):
        return "missing: downloads on first use"
    return f"missing: run `erasebench data fetch {owner}`"


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file.

    For a `.gz` file, return the SHA-256 of its unpacked content, or "damaged" if it cannot be
    unpacked. A process reads the file only once, unless its size or its time of modification
    changes.
    """
    watch(path)
    status = path.stat()
    return _compute_sha256(path.absolute(), status.st_mtime_ns, status.st_size)


@cache
def _compute_sha256(path: Path, _modified: int, _size: int) -> str:
    """Hash a file as `sha256_of` says. The last two arguments are only keys of the cache."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return "damaged"


def _is_intact(file: DataFile, path: Path) -> bool:
    """Return whether a copy has the right checksum, or is an alternative form, which has none."""
    is_alternative = not path.match(file.path)
    return is_alternative or _matches_checksum(file, path)


def _matches_checksum(file: DataFile, path: Path) -> bool:
    """Return whether the content at `path` has one of the file's checksums, if it states any."""
    if file.sha256 is None:
        return True
    accepted = [checksum.lower() for checksum in (file.sha256, *file.also_sha256)]
    return sha256_of(path) in accepted


def _manual_instructions(file: DataFile) -> str:
    """Return a clause that tells the user how to download the file by hand."""
    cache_path = abbreviate_home(cache_folder() / file.path)
    return f"get it from {file.url} and save it as $ERASEBENCH_DATA/{file.path} or as {cache_path}"
