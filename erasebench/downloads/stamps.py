"""Note which files some work depends on, to tell later without reading them that none changed.

A file's *stamp* is its size, its times of modification and of change, and its inode. The stamp of
a file that does not exist is empty.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

#: The stamp of each file, by its absolute path.
Stamps = dict[str, list[int]]
_current_stamps: ContextVar[Stamps | None] = ContextVar("current_stamps", default=None)


@contextmanager
def collect_stamps() -> Iterator[Stamps]:
    """Yield a dict that collects the stamp of every file given to `watch` within the block."""
    stamps: Stamps = {}
    token = _current_stamps.set(stamps)
    try:
        yield stamps
    finally:
        _current_stamps.reset(token)


def watch(*paths: Path) -> None:
    """Note the files' stamps, if a block is collecting them. A file's first stamp is kept.

    Call this before reading a file, so that a change in between counts as a change.
    """
    stamps = _current_stamps.get()
    if stamps is None:
        return
    for path in paths:
        stamps.setdefault(str(path.absolute()), _read_stamp(path))


def are_unchanged(stamps: Stamps) -> bool:
    """Return whether every file still has the stamp that was noted for it."""
    return all(_read_stamp(Path(path)) == stamp for path, stamp in stamps.items())


def _read_stamp(path: Path) -> list[int]:
    """Return a file's size, times and inode, or an empty list if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
