"""Open a publisher's file whether or not the user has unpacked it, and report a damaged one."""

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
    """Open the file named `member` in a zip archive, or else the gzipped or plain file itself.

    A Python wheel is a zip archive too. The member may lie in any folder of the archive. An error
    in opening or reading is raised as `Unavailable`.
    """
    try:
        if path.suffix in (".zip", ".whl"):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if PurePosixPath(name).name == member]
                if not names:
                    raise zipfile.BadZipFile(f"it has no {member}")
                with archive.open(names[0]) as stream:
                    yield stream
        elif path.suffix == ".gz":
            with gzip.open(path) as stream:
                yield cast(IO[bytes], stream)
        else:
            with path.open("rb") as stream:
                yield stream
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise damaged_file_error(path, str(error)) from None


def damaged_file_error(path: Path, reason: str) -> erasebench.Unavailable:
    """Return the error to raise for a file that is not in its publisher's format."""
    return erasebench.Unavailable(
        f"{path} is damaged, or is not the published file: {reason}. Replace it, or remove it and "
        "run `erasebench data status` to see how to get it."
    )
