"""CSV and TSV, whatever the separator. The `csv` module parses them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions
from erasebench.formats.grid import HEAD_LINES, grid_batches
from erasebench.formats.header import HEADER_LINES, Line, has_wanted
from erasebench.formats.word_vectors import looks_like_word_vectors, word_vector_batches
from erasebench.text.decoding import encoding_of, open_bytes, open_text

# On a tie the first wins, since commas also stand in numbers and in prose.
_SEPARATORS = "\t;|,"
_LONGEST_CELL = 1 << 28


def read_delimited(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    """Read a table, or word vectors, which go by the same file names."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    origin = Origin(str(path), "line", estimate_lines(path))
    with open_text(path, encoding_of(path, reading.encoding)) as stream:
        head = list(islice(stream, HEAD_LINES))
        is_table = reading.separator or (reading.names and not reading.is_hint)
        if not is_table and looks_like_word_vectors(head):
            yield from word_vector_batches(head, stream, origin)
            return
        if head and (hint := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel reads this.
            separator = hint[1]
            head[0] = "\n"
        elif reading.separator:
            separator = _stated_separator(reading.separator)
        else:
            separator = _separator(head, reading.wanted)
        text: Iterable[str] = chain(head, stream)
        if head and head[0].startswith("```"):  # It was copied from Markdown with its fences.
            text = ("\n" if line.startswith("```") else line for line in text)
        lines = _parsed(text, separator, _is_quoted(head, separator), path)
        yield from grid_batches(lines, replace(origin, doubts_points=separator == ";"), reading)


def estimate_lines(path: Path) -> int:
    """Judge by the length of the first lines. For a compressed file the result is too low."""
    with open_bytes(path) as stream:
        start = stream.read(1 << 22)
    lines = max(start.count(b"\n"), start.count(b"\r"), 1)
    return max(lines, lines * path.stat().st_size // max(len(start), 1))


def _stated_separator(written: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(written, written)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator must be one character, tab or space, not {written!r}.")
    return separator


def _separator(head: list[str], wanted: Sequence[str]) -> str:
    """Choose the one that shows a wanted column, and then the one that splits most lines alike.

    `csv.Sniffer` and CleverCSV know no wanted columns, and split a cell that holds a vector.
    """

    def merit(separator: str) -> tuple[bool, int]:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        split = [row for row in rows if len(row) > 1]
        is_named = any(has_wanted(row, wanted) for row in split[:HEADER_LINES])
        return is_named, max(Counter(map(len, split)).values(), default=0)

    best = max(_SEPARATORS, key=merit)
    is_named, lines_split = merit(best)
    if is_named:
        return best
    if has_wanted(head[:1], wanted):
        return "\t"  # One column, whose commas are its own.
    # Spaces also stand in prose, so they need more proof.
    words = [line.split() for line in head if line.strip()]
    if lines_split:
        is_spaced = best not in head[0] and has_wanted(words[0], wanted)
    else:
        is_spaced = merit(" ")[0] or _is_even(words)
    return " " if is_spaced else best


def _is_even(rows: list[list[str]]) -> bool:
    """Tell whether all have one width of three or more. R's header is one short."""
    width = len(rows[-1]) if rows else 0
    is_body_even = all(len(row) == width for row in rows[1:])
    return width > 2 and is_body_even and len(rows[0]) in (width, width - 1)


def _is_quoted(head: list[str], separator: str) -> bool:
    """Tell whether quotes enclose values. In much TSV, a quote is just a character."""
    if separator != "\t":
        return True
    try:
        list(csv.reader(head, delimiter=separator, strict=True))
    except csv.Error:
        return len({line.count("\t") for line in head if line.strip()}) > 1
    return True


def _parsed(text: Iterable[str], separator: str, is_quoted: bool, path: Path) -> Iterator[Line]:
    if separator == " ":  # A space at the end of a line starts no column.
        text = (f"{line.rstrip()}\n" for line in text)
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
            if separator == "\t" and reader.line_num > start:
                _require_one_row(cells, start, reader.line_num, path)
            if cells != ["\x1a"]:  # DOS ends a file with this.
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quoted value does not end where it should ({error}). Close "
            'the quote just before the separator, and double any quote within it, as in "5"" tall".'
        ) from None


def _require_one_row(cells: list[str], start: int, end: int, path: Path) -> None:
    """Refuse a value of TSV that holds whole rows, as it does between two stray quotes."""
    tabs_of_rows = (end - start) * (len(cells) - 1)
    if tabs_of_rows and "".join(cells).count("\t") == tabs_of_rows:
        raise InputError(
            f"{path}, lines {start} to {end} may be several rows, or one value in quotes. If they "
            'are rows, put quotes around each value that has one, and double it: "5"" tall". If '
            "they are one value, save the file with commas."
        )
