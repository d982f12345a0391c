"""Write a file so that a reader, or a run that is killed, finds the old one or the new one."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from erasebench.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a temporary file, which takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write in {path.parent}: {error.strerror or error}. Mend that, or choose "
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
    probe = folder / f".{uuid.uuid4().hex}"
    write_atomically(probe, "")
    probe.unlink()


def require_not_input(out: Path, inputs: Iterable[object]) -> None:
    for each in inputs:
        if isinstance(each, Path) and out.exists() and each.exists() and out.samefile(each):
            raise InputError(
                f"--out {out} is the input {each}, which would be lost. Choose another."
            )


def file_name(label: str) -> str:
    """Safe on every file system, and distinct for distinct labels."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", label):
        return label
    readable = re.sub(r"[^a-z0-9_]+", "-", label.lower())[:50].strip("-")
    return f"{readable}~{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"
