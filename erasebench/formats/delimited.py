"""CSV and TSV, whatever the separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, Reading
from erasebench.formats.grid import HEAD_LINES, grid_batches
from erasebench.formats.header import Line, has_wanted
from erasebench.formats.word_vectors import looks_like_word_vectors, word_vector_batches
from erasebench.text.decoding import encoding_of, estimate_lines, open_text

# On a tie the first wins, since commas also stand in numbers and in prose.
_SEPARATORS = "\t;|,"
_LONGEST_CELL = 1 << 28


def read_delimited(path: Path, reading: Reading) -> Iterator[Batch]:
    """Or word vectors, which go by the same file names."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    origin = Origin(str(path), "line", estimate_lines(path))
    with open_text(path, encoding_of(path, reading.encoding)) as stream:
        head = list(islice(stream, HEAD_LINES))
        is_table = reading.separator or (reading.names and not reading.is_hint)
        if not is_table and looks_like_word_vectors(head):
            yield from word_vector_batches(head, stream, origin)
            return
        if stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0] if head else ""):  # Excel's hint.
            separator, head[0] = stated[1], "\n"
        else:
            separator = _given(reading.separator) or _separator(head, reading.wanted)
        origin = Origin(origin.file, origin.unit, origin.rows, doubts_points=separator == ";")
        lines = _lines(
            _trimmed(chain(head, stream), separator), separator, _is_quoted(head, separator), path
        )
        yield from grid_batches(lines, origin, reading)


def _given(written: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(written or "", written)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator must be one character, tab or space, not {written!r}.")
    return separator


def _trimmed(lines: Iterable[str], separator: str) -> Iterable[str]:
    """A space at the end of a line starts no column."""
    return (f"{line.rstrip()}\n" for line in lines) if separator == " " else lines


def _separator(head: list[str], wanted: Sequence[str]) -> str:
    def merit(separator: str) -> tuple[bool, int]:
        rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if row]
        split = [row for row in rows if len(row) > 1]
        widths = Counter(map(len, split))
        is_named = any(has_wanted(row, wanted) for row in split[:20])
        return is_named, max(widths.values(), default=0)

    best = max(_SEPARATORS, key=merit)
    if not merit(best)[0] and has_wanted(head[:1], wanted):
        return "\t"  # One column, whose commas are its own.
    widths = {len(line.split()) for line in head if line.strip()}
    is_spaced = merit(" ")[0] or (len(widths) == 1 and min(widths) > 2)
    return " " if is_spaced and not merit(best)[1] else best


def _is_quoted(head: list[str], separator: str) -> bool:
    """Much TSV has no quoting, and a quote in it is just a character."""
    if separator != "\t":
        return True
    with suppress(csv.Error):
        list(csv.reader(head, delimiter=separator, strict=True))
        return True
    return len({line.count("\t") for line in head if line.strip()}) > 1


def _lines(text: Iterable[str], separator: str, is_quoted: bool, path: Path) -> Iterator[Line]:
    reader = csv.reader(
        text,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    )
    start = 1
    try:
        for cells in reader:
            if cells != ["\x1a"]:  # DOS ends a file with this.
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quoted value does not end where it should ({error}). Close "
            'the quote just before the separator, and double any quote within it, as in "5"" tall".'
        ) from None
