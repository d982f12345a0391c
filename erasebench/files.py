"""Write files so that a reader always finds a whole one, even after a run was killed.

New content goes into a *draft*, a hidden file in the same folder, which is then renamed.
"""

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

    To keep the draft, rename it within the block. A lock file beside it is held meanwhile. The
    system releases the lock if the process is killed, which is how a later process tells an
    abandoned draft from one that is still being written.
    """
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned_drafts(folder)
    stem = f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"
    draft = folder / f"{stem}.tmp{suffix}"
    lock = folder / f"{stem}.lock"
    with ExitStack() as stack:
        stack.callback(_remove, lock)
        # Where nothing can be locked, nobody can take the draft for abandoned either.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(lock))
        stack.callback(_remove, draft)
        yield draft


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts that killed processes left directly in this folder."""
    paths = list(folder.glob(f"{_DRAFT_PREFIX}*"))
    locks = [path for path in paths if path.suffix == ".lock"]
    for lock in locks:
        # If the draft's writer still runs, this raises filelock's Timeout, which is an OSError.
        with suppress(OSError, NotImplementedError), FileLock(lock, timeout=0):
            for path in paths:
                if path.name.startswith(f"{lock.stem}.tmp"):
                    _remove(path)
            _remove(lock)


def _remove(path: Path) -> None:
    """Remove a file or a whole folder, and ignore any failure to do so."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary stream to a hidden file, which replaces `path` if the block succeeds."""
    with _explain_write_errors(path.parent), draft_in(path.parent) as draft:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)


@contextmanager
def _explain_write_errors(folder: Path) -> Iterator[None]:
    """Turn an OSError within the block into an `InputError` that names the folder and the fix."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror or error}. Mend that, or choose "
            "another place with --out. What is already stored is kept."
        ) from None


def write_atomically(path: Path, text: str) -> None:
    """Write the text as UTF-8, so that the file has either all of it or its old content."""
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))


def write_if_changed(path: Path, content: str | bytes) -> list[Path]:
    """Write text or bytes unless the file has them. Return `[path]` if it was written, or `[]`."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    if path.is_file() and path.read_bytes() == content:
        return []
    with replacing(path) as stream:
        stream.write(content)
    return [path]


def require_writable(folder: Path) -> None:
    """Create the folder, and raise unless a file can be written in it. Call it before long work."""
    with _explain_write_errors(folder), draft_in(folder) as draft:
        draft.touch()


def require_not_input(out: Path, inputs: Iterable[object]) -> None:
    """Raise if the output file is one of the inputs. Inputs that are no paths are ignored."""
    for path in inputs:
        if isinstance(path, Path) and out.exists() and path.exists() and out.samefile(path):
            raise InputError(
                f"--out {out} is the input {path}, which would be lost. Choose another."
            )


def file_name(label: str) -> str:
    """Return a file name for a label, which is safe on every system and differs between labels.

    A label is a plugin's name with its parameters, such as "kram:epochs=50". A short label of plain
    characters is its own file name. Any other is simplified, and gets a hash.
    """
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", label):
        return label
    readable = re.sub(r"[^a-z0-9_]+", "-", label.lower())[:50].strip("-")
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
    return f"{readable}~{digest}"
