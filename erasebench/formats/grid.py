"""From lines of text cells to batches: find the header, and pass over what is no record."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, Reading, batch_rows
from erasebench.formats.header import Line, column_names, given_header, has_wanted
from erasebench.formats.numbers import decimal_marks, is_number
from erasebench.log import log, warn
from erasebench.text.wording import listed

#: The header, the separator and the decimal mark are found from so many lines.
HEAD_LINES = 100
# More lines than these at the end of a table are no footer.
_FOOTER_LINES = 6
_TOTAL = re.compile(r"(Grand |Sub)?[Tt]otals?:?|TOTALS?:?|(Sum|SUM|Summe|Gesamt|Average):?")


def grid_batches(lines: Iterable[Line], origin: Origin, reading: Reading) -> Iterator[Batch]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    head = list(islice(lines, HEAD_LINES))
    if not head:
        raise InputError(f"{origin.file} is empty. Give a file with a header and rows.")
    start = (
        0
        if reading.header is False or (reading.names and not reading.is_hint)
        else _first_full_line(head, reading.wanted)
    )
    if start:
        log.info(f"{origin.file}: the table starts at {origin.unit} {head[start][0]}.")
    given = given_header(head[start:], origin, reading)
    header, body = (given, head[start:]) if given else (head[start][1], head[start + 1 :])
    names, origin = column_names(header, body, origin), replace(origin, has_header=not given)
    cells = (cell for _, record in body for cell in record)
    origin = replace(origin, decimals=reading.decimal or decimal_marks(cells), is_untyped=True)

    records = _records(chain(body, lines), header, names, origin)
    chunk = list(islice(records, batch_rows(len(names))))
    yield _batch(chunk, names, origin)
    while chunk := list(islice(records, batch_rows(len(names)))):
        yield _batch(chunk, names, origin)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _first_full_line(head: list[Line], wanted: Sequence[str]) -> int:
    """Titles have fewer cells than the table below them."""
    counts = [_filled(cells) for _, cells in head]
    usual = statistics.median_high(counts)
    # An index column has no name, and its empty cell is part of the header.
    sizes = [count + (not cells[0].strip()) for count, (_, cells) in zip(counts, head, strict=True)]
    full = [index for index, size in enumerate(sizes) if size > usual / 2]
    named = (index for index in full[:20] if has_wanted(head[index][1], wanted))
    return next(named, next(index for index in full if counts[index] >= usual - 1))


def _records(
    lines: Iterable[Line],
    header: list[str],
    names: dict[int, str],
    origin: Origin,
) -> Iterator[Line]:
    """Each with one cell per name. What may be a footer is held back until a record follows."""
    width, repeats, comments = max(names) + 1, 0, 0
    held: list[Line] = []
    #: Words such as Total that have stood in a record, and so are values.
    values: set[str] = set()
    gaps = [index for index in range(width) if index not in names]
    is_named = origin.has_header and not all(map(is_number, header))
    for number, cells in lines:
        if is_named and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            repeats += 1
            continue
        if cells[0].startswith("# ") and len(names) > 2 and _filled(cells) == 1:
            comments += 1
            continue
        if any(map(str.strip, chain(cells[width:], (cells[i] for i in gaps if i < len(cells))))):
            raise InputError(
                f"{origin.file}, {origin.unit} {number} has {_filled(cells)} values, but the "
                f"header names {len(names)} columns. Put quotes around a value that holds the "
                "separator, or add the missing name."
            )
        first = next(filter(None, map(str.strip, cells)))
        line = number, cells if len(cells) == width else (cells + [""] * width)[:width]
        is_total = first not in values and bool(_TOTAL.fullmatch(first))
        values.update([first] * is_total)
        # A total has no label of its own, and a row that lacks nothing is data.
        is_remark = is_total and 1 < len(names) > _filled(cells)
        is_remark = is_remark or (len(names) > 2 and _filled(cells) == 1 and not is_number(first))
        if is_remark and len(held) < _FOOTER_LINES:
            held.append(line)
        else:
            yield from (*held, line)
            held = []
    for count, what in ((repeats, "repeats of the header"), (comments, "comments")):
        if count:
            log.info(f"{origin.file}: {count} {what} are left out.")
    if held:
        places = listed([str(number) for number, _ in held])
        warn(f"{origin.file}: {origin.unit} {places} left out, as a total or a footnote.")


def _batch(records: list[Line], names: dict[int, str], origin: Origin) -> Batch:
    width = max(names) + 1
    cells = pa.array(list(chain.from_iterable(cells for _, cells in records)), pa.large_string())
    starts = np.arange(len(records)) * width
    table = pa.table({name: cells.take(starts + index) for index, name in names.items()})
    return Batch(table, np.array([number for number, _ in records], int), origin)
