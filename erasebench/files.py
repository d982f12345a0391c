"""Write a file so that a reader, or a run that is killed, finds the old one or the new one."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

from erasebench.errors import InputError

_DRAFT_PREFIX = ".erasebench-draft-"


@contextmanager
def draft_in(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Yield a hidden path for an unfinished file or folder, and remove whatever is left there.

    A lock beside it is held meanwhile. The system releases that if the process is killed, which is
    how a later one tells an abandoned draft from one that is still being written.
    """
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned_drafts(folder)
    stem = f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"
    draft, lock = folder / f"{stem}.tmp{suffix}", folder / f"{stem}.lock"
    with ExitStack() as stack:
        stack.callback(_remove, lock)
        # Where nothing can be locked, nobody can take the draft for abandoned either.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(lock))
        stack.callback(_remove, draft)
        yield draft


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts that killed processes left directly in this folder."""
    found = list(folder.glob(f"{_DRAFT_PREFIX}*"))
    for lock in (path for path in found if path.suffix == ".lock"):
        # If its writer still runs, this raises filelock's Timeout, which is an OSError.
        with suppress(OSError, NotImplementedError), FileLock(lock, timeout=0):
            for path in found:
                if path.name.startswith(f"{lock.stem}.tmp"):
                    _remove(path)
            _remove(lock)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a hidden file, which takes the place of `path` if the block succeeds."""
    with _writing_in(path.parent), draft_in(path.parent) as draft:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror or error}. Mend that, or choose "
            "another place with --out. What is already stored is kept."
        ) from None


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))


def updated(path: Path, text: str) -> list[Path]:
    """Writes the text unless the file has it already. Returns the path if it did."""
    if path.is_file() and path.read_bytes() == text.encode(errors="replace"):
        return []
    write_atomically(path, text)
    return [path]


def require_writable(folder: Path) -> None:
    """Fail now, and not after the work."""
    with _writing_in(folder), draft_in(folder) as probe:
        probe.touch()


def require_not_input(out: Path, inputs: Iterable[object]) -> None:
    for path in inputs:
        if isinstance(path, Path) and out.exists() and path.exists() and out.samefile(path):
            raise InputError(
                f"--out {out} is the input {path}, which would be lost. Choose another."
            )


def file_name(label: str) -> str:
    """Safe on every file system, and distinct for distinct labels."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", label):
        return label
    readable = re.sub(r"[^a-z0-9_]+", "-", label.lower())[:50].strip("-")
    return f"{readable}~{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"
