"""Open a text file in the encoding that it was saved in, and unpack it if it is gzipped."""

import codecs
import gzip
import io
from pathlib import Path
from typing import IO

import chardet

from erasebench.errors import InputError
from erasebench.log import log

# Given a free choice, chardet takes Western tables for Big5 or Greek, since tables have few words.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES = 1 << 18


def open_bytes(path: Path) -> io.BufferedReader | gzip.GzipFile:
    """Open a file to read its bytes, which are unpacked if its name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.GzipFile(path)
    return path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a plain or gzipped file as text, and leave its line endings as they are."""
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def encoding_of(path: Path, stated: str | None) -> str:
    """Return the encoding to read a file in: the one that the user `stated`, or a detected one."""
    name = stated or _detect_encoding(path)
    try:
        encoding = codecs.lookup(name).name
        "".encode(encoding)  # This fails for a codec that is not for text, such as hex.
    except LookupError:
        raise InputError(f"There is no encoding {stated!r}. Try utf-8 or cp1252.") from None
    if encoding == "cp1252" and not stated:
        log.info(f"{path} is not UTF-8, and is read as cp1252. --encoding names another.")
    if encoding in ("ascii", "utf-8"):
        return "utf-8-sig"  # This also skips a byte order mark, if there is one.
    return encoding


def _detect_encoding(path: Path) -> str:
    """Return chardet's guess at a file's encoding.

    chardet is shown the first block that is not plain ASCII, since the first accent may come late
    in the file.
    """
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            if not block.isascii() or b"\0" in block:  # Zero bytes suggest UTF-16 or UTF-32.
                break
        # The next block is added, so that no letter of this one is cut in two.
        sample = block + stream.read(_BLOCK_BYTES)
    guess = chardet.detect(sample, max_bytes=2 * _BLOCK_BYTES, include_encodings=_CANDIDATES)
    # chardet names no encoding for a text with many control codes, such as a terminal's colours.
    return guess["encoding"] or "utf-8"
