"""From lines of text cells, as in CSV or a sheet, to batches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions, batch_rows
from erasebench.formats.header import Line, column_names, filled, split_header
from erasebench.formats.numbers import decimal_marks, is_number
from erasebench.formats.remarks import without_remarks
from erasebench.log import log

#: The header, the separator and the decimal mark are found from so many lines.
HEAD_LINES = 100


def grid_batches(lines: Iterable[Line], origin: Origin, reading: ReadOptions) -> Iterator[Batch]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    head = list(islice(lines, HEAD_LINES))
    if not head:
        raise InputError(f"{origin.file} is empty. Give a file with a header and rows.")
    header, body, has_header = split_header(head, origin, reading)
    names = column_names(header, body, origin)
    decimals = reading.decimal or decimal_marks(cell for _, cells in body for cell in cells)
    origin = replace(origin, has_header=has_header, decimals=decimals, is_untyped=True)

    rows: Iterable[Line] = chain(body, lines)
    if has_header and not all(map(is_number, header)):
        rows = _without_repeats(rows, header, origin)
    rows = _padded(rows, names, origin)
    rows = without_remarks(rows, body, names, reading.wanted, origin)
    # The first batch may be empty, and still gives the names.
    yield _batch(list(islice(rows, batch_rows(len(names)))), names, origin)
    while chunk := list(islice(rows, batch_rows(len(names)))):
        yield _batch(chunk, names, origin)


def _without_repeats(lines: Iterable[Line], header: list[str], origin: Origin) -> Iterator[Line]:
    """Leave out the header where it stands again, as in files that were joined end to end."""
    repeats = 0
    for number, cells in lines:
        if cells[0].lstrip("\ufeff") != header[0] or cells[1:] != header[1:]:
            yield number, cells
        elif len(header) > 1:
            repeats += 1
        else:
            raise InputError(
                f"{origin.file}, {origin.unit} {number} may be a row or a repeat of the header, "
                f"{header[0]!r}. Delete it if it is a repeat. If it is a row, rename the column."
            )
    if repeats:
        log.info(f"{origin.file}: {repeats} repeats of the header are left out.")


def _padded(lines: Iterable[Line], names: dict[int, str], origin: Origin) -> Iterator[Line]:
    """Give each line a cell for every column, and refuse a value that is in no column."""
    width = max(names) + 1
    gaps = [index for index in range(width) if index not in names]
    for number, cells in lines:
        cells = cells + [""] * (width - len(cells))
        if filled([cells[index] for index in gaps] + cells[width:]):
            raise InputError(
                f"{origin.file}, {origin.unit} {number} has {len(filled(cells))} values, but the "
                f"header names {len(names)} columns. Put quotes around a value that holds the "
                "separator, or add the missing name."
            )
        del cells[width:]
        yield number, cells


def _batch(rows: list[Line], names: dict[int, str], origin: Origin) -> Batch:
    width = max(names) + 1
    cells = pa.array(list(chain.from_iterable(cells for _, cells in rows)), pa.large_string())
    starts = np.arange(len(rows)) * width
    table = pa.table({name: cells.take(starts + index) for index, name in names.items()})
    return Batch(table, np.array([number for number, _ in rows], int), origin)
