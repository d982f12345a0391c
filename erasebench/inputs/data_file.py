"""A publisher's file: found on disk, or downloaded, and checked either way."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from erasebench.errors import Unavailable
from erasebench.inputs.download import DownloadError, download
from erasebench.inputs.folders import cache_folder, data_folder

_AUTOMATIC_MEGABYTES = 100
_HUB = "https://huggingface.co"


@dataclass(frozen=True, kw_only=True)
class DataFile:
    """A raw file that a dataset or metric reads.

    Attributes:
        path: its place under `ERASEBENCH_DATA` and in the cache, such as "glove/glove.6B.zip".
        url: where to download it.
        sha256: the checksum of the published file.
        megabytes: its size. Up to 100 it downloads by itself; above, it waits for `data fetch`.
        alternatives: places of other forms that the reader accepts, such as an unpacked member.
            They are preferred, and have no fixed checksum.
    """

    path: str
    url: str
    sha256: str
    megabytes: float
    alternatives: Sequence[str] = ()

    @property
    def size(self) -> str:
        return f"{self.megabytes:,.0f} MB" if self.megabytes >= 1 else "under 1 MB"

    @property
    def is_automatic(self) -> bool:
        return self.megabytes <= _AUTOMATIC_MEGABYTES

    def get(self) -> Path:
        """The file on disk, downloaded first if need be. Raises `Unavailable` with the fix."""
        return obtain(self, "NAME")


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
    if not (file.is_automatic or any_size):
        raise Unavailable(
            f"{file.path} ({file.size}) {state}. "
            f"Run `erasebench data fetch {owner}` to download it."
        )
    try:
        download(_address(file.url), cached, file.sha256)
    except DownloadError as error:
        raise Unavailable(
            f"{file.path} {state}, and {error}. Run `erasebench data fetch {owner}` to try again, "
            f"or get it from {file.url} and save it as $ERASEBENCH_DATA/{file.path}."
        ) from None
    return cached


def obtain_without_download(file: DataFile, owner: str) -> Path:
    found = find(file)
    if file.is_automatic and not (found and is_intact(file, found)):
        raise Unavailable(f"A real run would first download {file.path} ({file.size}).")
    return obtain(file, owner)


def find(file: DataFile) -> Path | None:
    folders = [folder for folder in (data_folder(), cache_folder()) if folder]
    places = (folder / path for folder in folders for path in (*file.alternatives, file.path))
    return next((place for place in places if place.is_file()), None)


def is_intact(file: DataFile, found: Path) -> bool:
    return not found.match(file.path) or sha256_of(found) == file.sha256.lower()


def sha256_of(path: Path) -> str:
    status = path.stat()
    return _sha256(path, status.st_mtime_ns, status.st_size)


@cache
def _sha256(path: Path, _modified: int, _size: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _address(url: str) -> str:
    """Apply the offline switches, and the mirror that Hugging Face users may have set."""
    on_hub = url.startswith(_HUB + "/")
    for switch in ("ERASEBENCH_OFFLINE", *(["HF_HUB_OFFLINE"] if on_hub else [])):
        if os.environ.get(switch, "").lower() in ("1", "true", "yes", "on"):
            raise DownloadError(f"downloads are off because {switch} is set")
    if on_hub and (mirror := os.environ.get("HF_ENDPOINT")):
        return mirror.rstrip("/") + url.removeprefix(_HUB)
    return url
