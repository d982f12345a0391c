"""Note which files some work depends on, to tell later without reading them that none changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

#: By absolute path, a file's size, times and inode. They are empty if there is no such file.
Stamps = dict[str, list[int]]
_watched: ContextVar[Stamps | None] = ContextVar("watched", default=None)


@contextmanager
def watching() -> Iterator[Stamps]:
    stamps: Stamps = {}
    token = _watched.set(stamps)
    try:
        yield stamps
    finally:
        _watched.reset(token)


def watch(*paths: Path) -> None:
    """Call it before reading, so that a change in between counts as a change."""
    if (stamps := _watched.get()) is not None:
        for path in paths:
            stamps.setdefault(str(path.absolute()), _stamp(path))


def are_unchanged(stamps: Stamps) -> bool:
    return all(_stamp(Path(path)) == stamp for path, stamp in stamps.items())


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
