"""Read CSV and TSV files, whatever their separator.

This module detects the separator, and has Python's `csv` split the lines into fields.
`text_tables` then finds the header and the rows among the lines, and `plain_rows` is a faster way
to the same rows. The *wanted* columns are those that the user named, such as the concept. Finding
one of their names confirms a separator.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions
from erasebench.formats.columns.values import is_number
from erasebench.formats.readers.header import HEADER_SEARCH_LINES, Line, names_any_column
from erasebench.formats.readers.plain_rows import PlainRows
from erasebench.formats.readers.text_tables import HEAD_LINES, TextTable
from erasebench.formats.readers.word_vectors import looks_like_word_vectors, read_word_vectors
from erasebench.text.decoding import encoding_of, open_bytes, open_text

# On a tie the first wins. The comma is last, since it also stands in numbers and in prose.
_SEPARATORS = "\t;|,"
_SEPARATORS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}
# Excel takes a first line such as `sep=;` to name the separator.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')
_MARKDOWN_FENCE = "```"
_DOS_END_OF_FILE = "\x1a"
# In characters. The default limit of `csv` is too low for a field that holds a long vector.
_LONGEST_FIELD = 1 << 28
_BYTES_TO_ESTIMATE_LINES = 1 << 22


class _SeparatorScore(NamedTuple):
    """How well a separator splits the first lines of a file. The greater score is better."""

    #: One of the fields is the name of a column that the caller wants.
    finds_wanted_column: bool
    #: How many lines have the commonest number of fields, among the lines with several fields.
    n_equal_lines: int


def read_csv(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the batches of a text table, or of word vectors, whose files have the same endings."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    origin = Origin(str(path), "line", estimate_lines(path))
    encoding = encoding_of(path, options.encoding)
    with open_text(path, encoding) as stream:
        head = list(islice(stream, HEAD_LINES))
        is_surely_a_table = options.separator or options.has_stated_names
        if not is_surely_a_table and looks_like_word_vectors(head):
            yield from read_word_vectors(head, stream, origin)
            return

        # Lines that are no part of the table become blank, so that the others keep their numbers.
        separator_line = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
        if separator_line:
            separator = separator_line[1]
            head[0] = "\n"
        elif options.separator:
            separator = _parse_separator_flag(options.separator)
        else:
            separator = _detect_separator(head, options.wanted)
        raw_lines: Iterable[str] = chain(head, stream)
        if head and head[0].startswith(_MARKDOWN_FENCE):  # The table was copied from Markdown.
            raw_lines = ("\n" if line.startswith(_MARKDOWN_FENCE) else line for line in raw_lines)

        uses_quotes = _uses_quotes(head, separator)
        lines = _split_lines(raw_lines, separator, path, uses_quotes=uses_quotes)
        # Semicolons are usual in the countries that write a thousand as 1.000.
        origin = replace(origin, may_group_with_points=separator == ";")
        table = TextTable(lines, origin, options)
        with open_text(path, encoding) as second_stream:
            yield from PlainRows(table, separator, uses_quotes=uses_quotes).batches(second_stream)


def estimate_lines(path: Path) -> int:
    """Estimate a file's number of lines from its size and first lines. For gzip it is too low."""
    with open_bytes(path) as stream:
        start = stream.read(_BYTES_TO_ESTIMATE_LINES)
    n_lines = max(start.count(b"\n"), start.count(b"\r"), 1)
    return max(n_lines, n_lines * path.stat().st_size // max(len(start), 1))


def _parse_separator_flag(value: str) -> str:
    """Return the character that the value of `--separator` stands for."""
    separator = _SEPARATORS_BY_NAME.get(value, value)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator must be one character, tab or space, not {value!r}.")
    return separator


def _detect_separator(head: list[str], wanted: Sequence[str]) -> str:
    """Return the separator that reveals a wanted column, or else splits most lines alike.

    `head` has the file's first lines. `csv.Sniffer` and CleverCSV are not used, because they know
    no wanted columns, and split a field that holds a vector.
    """
    scores = {separator: _score_separator(separator, head, wanted) for separator in _SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best].finds_wanted_column:
        return best
    if names_any_column(head[:1], wanted):
        return "\t"  # The file has one column, so any commas belong to its values.
    # Spaces also stand in prose, so they need more proof than other separators.
    words_by_line = [line.split() for line in head if line.strip()]
    if scores[best].n_equal_lines > 0:
        uses_spaces = best not in head[0] and names_any_column(words_by_line[0], wanted)
    else:
        finds_wanted_column = _score_separator(" ", head, wanted).finds_wanted_column
        uses_spaces = finds_wanted_column or _form_a_table(words_by_line)
    return " " if uses_spaces else best


def _score_separator(separator: str, head: list[str], wanted: Sequence[str]) -> _SeparatorScore:
    """Split the file's first lines at a separator, and say how much they then look like a table."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [fields for fields in reader if len(fields) > 1]
    n_rows_by_width = Counter(len(fields) for fields in rows)
    return _SeparatorScore(
        any(names_any_column(fields, wanted) for fields in rows[:HEADER_SEARCH_LINES]),
        max(n_rows_by_width.values(), default=0),
    )


def _form_a_table(rows: list[list[str]]) -> bool:
    """Tell whether all rows have one width of three or more. R's header may lack one field."""
    if not rows:
        return False
    width = len(rows[-1])
    has_even_body = all(len(row) == width for row in rows[1:])
    return width > 2 and has_even_body and len(rows[0]) in (width, width - 1)


def _uses_quotes(head: list[str], separator: str) -> bool:
    """Tell whether quotes enclose values in this file. In much TSV, a quote is just a character."""
    if separator != "\t":
        return True
    try:
        list(csv.reader(head, delimiter=separator, strict=True))
    except csv.Error:
        # The quotes do not pair up. They are plain characters if the tabs alone make a table.
        tab_counts = {line.count("\t") for line in head if line.strip()}
        return len(tab_counts) > 1
    return True


def _split_lines(
    raw_lines: Iterable[str], separator: str, path: Path, *, uses_quotes: bool
) -> Iterator[Line]:
    """Yield the fields of each record, with the number of the line on which it starts."""
    if separator == " ":  # A space at the end of a line starts no column.
        raw_lines = (f"{line.rstrip()}\n" for line in raw_lines)
    reader = csv.reader(
        raw_lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if uses_quotes else csv.QUOTE_NONE,
    )
    start = 1
    try:
        for fields in reader:
            n_breaks = reader.line_num - start
            if n_breaks and _may_be_several_rows(fields, separator, n_breaks):
                raise InputError(
                    f"{path}, lines {start} to {reader.line_num} may be several rows, or one value "
                    "in quotes. If they are rows, put quotes around each value that has one, and "
                    'double it: "5"" tall". If they are one value, save the file with another '
                    "separator."
                )
            if fields != [_DOS_END_OF_FILE]:
                yield start, fields
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quoted value does not end where it should ({error}). Close "
            'the quote just before the separator, and double any quote within it, as in "5"" tall".'
        ) from None


def _may_be_several_rows(fields: list[str], separator: str, n_breaks: int) -> bool:
    """Tell whether a record on several lines may be rows that two stray quotes have joined.

    `apply` would copy such rows unerased. Each of their lines has as many fields as the record.
    Tabs are so rare in a value that it is enough if their total fits the record's line breaks.
    """
    n_tabs_of_rows = n_breaks * (len(fields) - 1)
    if separator == "\t" and n_tabs_of_rows > 0 and "".join(fields).count("\t") == n_tabs_of_rows:
        return True
    rows = [line.split(separator) for line in separator.join(fields).splitlines() if line]
    if min(len(rows), len(fields)) < 2 or any(len(row) != len(fields) for row in rows):
        return False
    # Other separators than tabs stand in prose too, so they need a column of numbers as proof.
    has_numbers = any(all(map(is_number, column)) for column in zip(*rows, strict=True))
    return separator == "\t" or has_numbers
