"""Read a file whether or not the user has unpacked it."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

import erasebench


@contextmanager
def open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    """Open `member` inside a zip file, or else the gzipped or plain file itself."""
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if PurePosixPath(name).name == member]
                if not names:
                    raise zipfile.BadZipFile(f"it has no {member}")
                with archive.open(names[0]) as stream:
                    yield stream
        else:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
                yield cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise damaged(path, str(error)) from None


def damaged(path: Path, why: str) -> erasebench.Unavailable:
    return erasebench.Unavailable(
        f"{path} is damaged, or is not the published file: {why}. Replace it, or remove it and "
        "run `erasebench data status` to see how to get it."
    )
