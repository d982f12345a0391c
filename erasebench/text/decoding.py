"""Open a text file in the encoding that it was saved in."""

import codecs
import gzip
import io
from pathlib import Path
from typing import IO

from erasebench.errors import InputError
from erasebench.log import log

_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def encoding_of(path: Path, stated: str | None) -> str:
    """What the user stated, or a byte order mark shows, or UTF-8, or else Windows' Western one."""
    if stated:
        try:
            "".encode(stated)
        except LookupError:
            raise InputError(f"There is no encoding {stated!r}. Try utf-8 or cp1252.") from None
        return "utf-8-sig" if codecs.lookup(stated).name == "utf-8" else stated
    with open_bytes(path) as stream:
        start = stream.read(4096)
    for encoding, marks in _MARKS.items():
        if start.startswith(marks):
            return encoding
    if start.count(b"\0") > len(start) / 100:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    try:
        with open_text(path, "utf-8") as text:
            while text.read(1 << 22):
                pass
    except UnicodeDecodeError:
        log.info(f"{path} is not UTF-8, and is read as cp1252. --encoding names another.")
        return "cp1252"
    return "utf-8-sig"


def estimate_lines(path: Path) -> int:
    """From the length of the first ones. For a compressed file it is too low."""
    with open_bytes(path) as stream:
        start = stream.read(1 << 22)
    lines = max(start.count(b"\n"), start.count(b"\r"), 1)
    return max(lines, lines * path.stat().st_size // max(len(start), 1))


def open_bytes(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")
