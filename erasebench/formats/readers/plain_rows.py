"""Read the rows of a CSV file with Arrow, for as long as they are plain.

A row is *plain* if it is one line with a field for each column, and cannot be a remark or a repeat
of the header. Most files have no others. Arrow reads them several times as fast as `TextTable`, and
gives the same batches. From the first batch that is not all plain, `TextTable` takes over.
"""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from erasebench.formats.batch import Batch
from erasebench.formats.readers.remarks import is_surely_a_row
from erasebench.formats.readers.text_tables import TextTable

# With fewer lines than this, nothing is gained.
_FEWEST_LINES = 500
_LARGEST_ARROW_BLOCK = 2**31 - 1


class PlainRows:
    """A reader of one table's rows, whose header has been found."""

    def __init__(self, table: TextTable, separator: str, *, uses_quotes: bool) -> None:
        self._table = table
        self._separator = separator
        self._uses_quotes = uses_quotes

    def batches(self, stream: IO[str]) -> Iterator[Batch]:
        """Yield all of the table's batches. `stream` is the file, opened once more."""
        table = self._table
        if not self._may_be_plain():
            yield from table.batches()
            return
        first_line, _ = table.first_rows[0]
        for index, lines in enumerate(_blocks_of_lines(stream, first_line, table.batch_size)):
            rows = self._parse(lines)
            if rows is None or not self._are_surely_rows(rows):
                # It starts at the top, since a total is judged by all the rows above it.
                yield from islice(table.batches(), index, None)
                return
            start = first_line + index * table.batch_size
            yield Batch(rows, np.arange(start, start + len(rows)), table.origin)

    def _may_be_plain(self) -> bool:
        """Tell whether the table is long, and of a shape that Arrow reads alike."""
        table = self._table
        has_unused_fields = max(table.names) >= len(table.names)
        return (
            table.origin.n_rows >= _FEWEST_LINES
            and len(table.first_rows) > 0
            and len(table.names) > 1
            and not has_unused_fields
            and self._separator.isascii()
            and self._separator != " "
        )

    def _parse(self, lines: list[str]) -> pa.Table | None:
        """Return the lines as columns of text, or None if `csv` may read them otherwise."""
        text = "".join(lines)
        if text.startswith("\ufeff"):  # Arrow would drop it.
            return None
        if ('"' in text or " " in text) and not self._have_simple_fields(lines):
            return None
        content = text.encode()
        names = list(self._table.names.values())
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=min(len(content) + 1, _LARGEST_ARROW_BLOCK),
                    column_names=names,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char='"' if self._uses_quotes else False,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
                ),
            )
        except pa.ArrowInvalid:  # A line has another number of fields.
            return None

    def _have_simple_fields(self, lines: list[str]) -> bool:
        """Tell whether no field starts with a space, and each quote ends with its field."""
        separator = rf"\x{ord(self._separator):02x}"
        field = f"([^ {separator}][^{separator}]*)?"
        if self._uses_quotes:
            field = f'("([^"]|"")*"|[^ "{separator}][^{separator}]*)?'
        pattern = rf"^{field}({separator}{field})*\r?\n?$"
        matches = pc.match_substring_regex(pa.array(lines, pa.large_string()), pattern)
        return bool(pc.all(matches).as_py())

    def _are_surely_rows(self, rows: pa.Table) -> bool:
        """Tell whether none of these lines is blank, a remark, or a repeat of the header."""
        first_fields = rows.column(0).to_pylist()
        starts = {field.lstrip("\ufeff") for field in first_fields}
        if self._table.origin.has_header and self._table.header[0] in starts:
            return False
        return any(
            all(map(is_surely_a_row, first_fields, column.to_pylist()))
            for column in rows.columns[1:]
        )


def _blocks_of_lines(stream: IO[str], first_line: int, size: int) -> Iterator[list[str]]:
    """Yield the file's lines from this number on, in blocks, without empty ones at its very end."""
    lines = islice(stream, first_line - 1, None)
    while block := list(islice(lines, size)):
        if len(block) < size:
            while block and not block[-1].strip("\r\n"):
                block.pop()
        if block:
            yield block
