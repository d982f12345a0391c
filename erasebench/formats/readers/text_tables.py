"""Turn the lines of a table without types, from a CSV file or a sheet, into batches of text.

Each line is given as its number and its fields. Blank lines, titles, repeats of the header,
footnotes and totals are left out.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions, rows_per_batch
from erasebench.formats.columns.values import detect_decimal_marks, is_number
from erasebench.formats.readers.header import Line, column_names, find_header, non_blank
from erasebench.formats.readers.remarks import skip_remarks
from erasebench.log import log

#: The header, the separator and the decimal mark are detected from this many lines.
HEAD_LINES = 100


class TextTable:
    """A table whose header has been found among its first lines, and whose rows are yet unread.

    Attributes:
        header: the header's fields as they are written.
        names: each column's name, by the index of its field.
        first_rows: the first lines that may be rows.
    """

    def __init__(self, lines: Iterable[Line], origin: Origin, options: ReadOptions) -> None:
        self._lines = ((number, fields) for number, fields in lines if any(map(str.strip, fields)))
        self._wanted = options.wanted
        head = list(islice(self._lines, HEAD_LINES))
        if not head:
            raise InputError(f"{origin.file} is empty. Give a file with a header and rows.")
        self.header, self.first_rows, has_header = find_header(head, origin, options)
        self.names = column_names(self.header, self.first_rows, origin)
        first_fields = chain.from_iterable(fields for _, fields in self.first_rows)
        decimal_marks = options.decimal or detect_decimal_marks(first_fields)
        self.origin = replace(
            origin, has_header=has_header, decimal_marks=decimal_marks, is_untyped=True
        )
        self.batch_size = rows_per_batch(len(self.names))

    def batches(self) -> Iterator[Batch]:
        """Yield the rows in batches. This can be done only once."""
        rows: Iterable[Line] = chain(self.first_rows, self._lines)
        # A row may happen to equal a header that has only numbers.
        if self.origin.has_header and not all(is_number(name) for name in self.header):
            rows = _skip_repeated_headers(rows, self.header, self.origin)
        rows = _fit_to_columns(rows, self.names, self.origin)
        rows = skip_remarks(rows, self.first_rows, self.names, self._wanted, self.origin)

        # The first batch is yielded even if it is empty, since it gives the names.
        yield _make_batch(list(islice(rows, self.batch_size)), self.names, self.origin)
        while chunk := list(islice(rows, self.batch_size)):
            yield _make_batch(chunk, self.names, self.origin)


def _skip_repeated_headers(
    lines: Iterable[Line], header: list[str], origin: Origin
) -> Iterator[Line]:
    """Leave out the header where it stands again, as in files that were joined end to end."""
    n_repeats = 0
    for line_number, fields in lines:
        # Each of the joined files may have started with a byte order mark.
        is_repeat = fields[0].lstrip("\ufeff") == header[0] and fields[1:] == header[1:]
        if not is_repeat:
            yield line_number, fields
        elif len(header) > 1:
            n_repeats += 1
        else:
            raise InputError(
                f"{origin.file}, {origin.unit} {line_number} may be a row or a repeat of the "
                f"header, {header[0]!r}. Delete it if it is a repeat. If it is a row, rename the "
                "column."
            )
    if n_repeats:
        log.info(f"{origin.file}: repeats of the header are left out: {n_repeats:,}.")


def _fit_to_columns(
    lines: Iterable[Line], names: Mapping[int, str], origin: Origin
) -> Iterator[Line]:
    """Pad or cut each line to the table's width, and refuse a value that is in no column.

    `names` has each column's name by the index of its field.
    """
    width = max(names) + 1
    unused_indices = [index for index in range(width) if index not in names]
    for line_number, fields in lines:
        padded = fields + [""] * (width - len(fields))
        outside_columns = [padded[index] for index in unused_indices] + padded[width:]
        if non_blank(outside_columns):
            raise InputError(
                f"{origin.file}, {origin.unit} {line_number} has {len(non_blank(padded))} values, "
                f"but the header names {len(names)} columns. Put quotes around a value that holds "
                "the separator, or add the missing name."
            )
        del padded[width:]
        yield line_number, padded


def _make_batch(rows: list[Line], names: Mapping[int, str], origin: Origin) -> Batch:
    """Make a batch from rows of equal width. `names` has each column's name by its index."""
    width = max(names) + 1
    # All fields go into one array, row after row, and each column is then picked from that.
    all_fields = list(chain.from_iterable(fields for _, fields in rows))
    values = pa.array(all_fields, pa.large_string())
    row_starts = np.arange(len(rows)) * width
    table = pa.table({name: values.take(row_starts + index) for index, name in names.items()})
    return Batch(table, np.array([line_number for line_number, _ in rows], int), origin)
