"""From lines of text cells to batches: find the header, and pass over what is no record."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, Reading, batch_rows, folded
from erasebench.formats.numbers import decimal_marks, is_number
from erasebench.log import log
from erasebench.text.wording import listed

#: A line's number, and its cells.
Line = tuple[int, list[str]]
#: The header, the separator and the decimal mark are found from so many lines.
HEAD_LINES = 100
UNNAMED = "Unnamed: "
_TOTAL = re.compile(r"(Grand |Sub)?[Tt]otals?:?|TOTALS?:?|(Sum|SUM|Summe|Gesamt|Average):?")


def grid_batches(lines: Iterable[Line], origin: Origin, reading: Reading) -> Iterator[Batch]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    head = list(islice(lines, HEAD_LINES))
    if not head:
        raise InputError(f"{origin.file} is empty. Give a file with a header and rows.")
    start = _first_full_line(head, reading.wanted)
    if start:
        log.info(f"{origin.file}: the table starts at {origin.unit} {head[start][0]}.")
    header, body = head[start][1], head[start + 1 :]
    if _is_record(header, reading.wanted):
        log.info(f"{origin.file} has no header. Its columns are numbered from 0.")
        header, body = [str(each) for each in range(len(header))], head[start:]
    names = _names(header, body, origin)
    cells = (cell for _, record in body for cell in record)
    origin = replace(origin, decimals=reading.decimal or decimal_marks(cells), is_untyped=True)

    records = _records(chain(body, lines), header, names, origin, reading)
    chunk = list(islice(records, batch_rows(len(names))))
    yield _batch(chunk, names, origin)
    while chunk := list(islice(records, batch_rows(len(names)))):
        yield _batch(chunk, names, origin)


def has_wanted(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    names = {folded(name) for name in wanted if not is_number(name)}
    return not names.isdisjoint(map(folded, cells))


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


def _is_record(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    if has_wanted(cells, wanted):
        return False
    if len(cells) == 1 and wanted:  # A bare list of labels.
        return True
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    # pandas and spreadsheets number their columns.
    counts_up = any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))
    return len(numbers) > len(cells) / 2 and not counts_up


def _names(header: list[str], body: list[Line], origin: Origin) -> dict[int, str]:
    """By position. A column with neither a name nor a value is none."""
    header = [" ".join(cell.replace("\ufeff", "").split()) for cell in header]
    header[0] = header[0].removeprefix("# ")
    width = len(header)
    is_short = body and all(len(cells) == width + 1 and cells[-1].strip() for _, cells in body)
    if is_short and header[-1] and len({cells[0] for _, cells in body}) == len(body):
        header = ["", *header]  # R writes no name above its row names.
    names = {
        index: name or f"{UNNAMED}{index}"
        for index, name in enumerate(header)
        if name or any(index < len(cells) and cells[index].strip() for _, cells in body)
    }
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{origin.file} has {count} columns named {name!r}. Rename or remove one.")
    return names


def _records(
    lines: Iterable[Line],
    header: list[str],
    names: dict[int, str],
    origin: Origin,
    reading: Reading,
) -> Iterator[Line]:
    """Each with one cell per name. Remarks and totals are held back until a record follows."""
    width, held, repeats = max(names) + 1, [], 0
    gaps = [index for index in range(width) if index not in names]
    is_numbered = all(map(is_number, header))
    for number, cells in lines:
        if not is_numbered and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            repeats += 1
            continue
        if _is_remark(cells, len(names)):
            if not cells[0].startswith("# "):
                held.append((number, (cells + [""] * width)[:width]))
            continue
        if any(map(str.strip, chain(cells[width:], (cells[i] for i in gaps if i < len(cells))))):
            raise InputError(
                f"{origin.file}, {origin.unit} {number} has {_filled(cells)} values, but the "
                f"header names {len(names)} columns. Put quotes around a value that holds the "
                "separator, or add the missing name."
            )
        yield from held
        held = []
        yield number, cells if len(cells) == width else (cells + [""] * width)[:width]
    if repeats:
        log.info(f"{origin.file}: {repeats} repeats of the header are left out.")
    if held:
        places = listed([str(number) for number, _ in held])
        log.info(f"{origin.file}: {origin.unit} {places} left out, as a total or a footnote.")


def _is_remark(cells: list[str], columns: int) -> bool:
    filled = list(islice(filter(None, map(str.strip, cells)), 2))
    is_alone = len(filled) == 1 and columns > 2 and not is_number(filled[0])
    return is_alone or (columns > 1 and bool(_TOTAL.fullmatch(filled[0])))


def _batch(records: list[Line], names: dict[int, str], origin: Origin) -> Batch:
    width = max(names) + 1
    cells = pa.array(list(chain.from_iterable(cells for _, cells in records)), pa.large_string())
    starts = np.arange(len(records)) * width
    table = pa.table({name: cells.take(starts + index) for index, name in names.items()})
    return Batch(table, np.array([number for number, _ in records], int), origin)
