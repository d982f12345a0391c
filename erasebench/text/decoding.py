"""Open a text file in the encoding that it was saved in."""

import codecs
import gzip
import io
from pathlib import Path
from typing import IO

import chardet

from erasebench.errors import InputError
from erasebench.log import log

# Given a free choice, chardet takes Western tables for Big5 or Greek: they have too few words.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES = 1 << 18


def open_bytes(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def encoding_of(path: Path, stated: str | None) -> str:
    """Return the encoding that the user stated, or else the one that chardet finds."""
    name = stated or _detected(path)
    try:
        encoding = codecs.lookup(name).name
        "".encode(encoding)  # Some codecs, such as hex, are not for text.
    except LookupError:
        raise InputError(f"There is no encoding {stated!r}. Try utf-8 or cp1252.") from None
    if encoding == "cp1252" and not stated:
        log.info(f"{path} is not UTF-8, and is read as cp1252. --encoding names another.")
    return "utf-8-sig" if encoding in ("ascii", "utf-8") else encoding


def _detected(path: Path) -> str:
    """Ask about the first block that is not plain ASCII, since the first accent may come late."""
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            if not block.isascii() or b"\0" in block:
                break
        # One more, so that no letter of that block is cut in two.
        sample = block + stream.read(_BLOCK_BYTES)
    found = chardet.detect(sample, max_bytes=2 * _BLOCK_BYTES, include_encodings=_DETECTED)
    # It names none for a text with many control codes, such as a terminal's colours.
    return found["encoding"] or "utf-8"
