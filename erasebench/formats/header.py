"""Which line of a table names its columns, if any does, and what they are called."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence

from erasebench.errors import InputError
from erasebench.formats.batch import Origin, ReadOptions, folded
from erasebench.formats.numbers import is_number
from erasebench.log import log
from erasebench.text.wording import listed

#: A line's number, and its cells.
Line = tuple[int, list[str]]
UNNAMED = "Unnamed: "
#: A header is looked for among so many lines.
HEADER_LINES = 20
_WRITTEN_VECTOR = re.compile(r"[\s[({]*(-?\d+\.\d[\de+-]*[ ,;]+){2}")


def has_wanted(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    names = {folded(name) for name in wanted if not is_number(name)}
    return not names.isdisjoint(map(folded, cells))


def filled(cells: Sequence[str]) -> list[str]:
    return list(filter(str.strip, cells))


def split_header(
    head: list[Line], origin: Origin, reading: ReadOptions
) -> tuple[list[str], list[Line], bool]:
    """Return the header's cells, the lines that may be rows, and whether the file has a header."""
    is_told = reading.header is False or (bool(reading.names) and not reading.is_hint)
    start = _first_full_line(head, () if is_told else reading.wanted)
    number, first = head[start]
    above, below = head[:start], head[start + 1 :]
    if _is_header(first, below, origin, reading, is_told=is_told):
        _require_no_row(above, below, origin)
        if above:
            log.info(f"{origin.file}: the table starts at {origin.unit} {number}.")
        return first, below, True
    # Without a header, a short line is a title only if it has words above a column of numbers.
    if above and is_number(first[0]) and all(" " in cells[0].strip() for _, cells in above):
        log.info(f"{origin.file}: the table starts at {origin.unit} {number}.")
        head = head[start:]
    return _given_names(len(first), origin, reading), head, False


def _first_full_line(head: list[Line], wanted: Sequence[str]) -> int:
    """Pass over titles, which have fewer cells than the table below them."""
    usual = statistics.median_high(len(filled(cells)) for _, cells in head)
    # An index column has no name, and its empty cell is part of the header.
    full = [
        index for index, (_, cells) in enumerate(head) if 1 + len(filled(cells[1:])) > usual / 2
    ]
    for index in full[:HEADER_LINES]:
        if has_wanted(head[index][1], wanted):
            return index
    return next(index for index in full if len(filled(head[index][1])) >= usual - 1)


def _is_header(
    first: list[str], below: list[Line], origin: Origin, reading: ReadOptions, *, is_told: bool
) -> bool:
    if reading.header is not None:
        return reading.header
    if has_wanted(first, reading.names):
        return True
    if is_told:
        return False
    if not has_wanted(first, reading.wanted):
        is_list_of_labels = len(first) == 1 and bool(reading.wanted)
        if is_list_of_labels or len(_values(first)) > len(first) / 2:
            return False
    signs = _signs_of_a_row(first, below)
    if reading.names:  # They are those of another file, which had no header.
        return signs == 0
    if signs <= (0 if _values(first) else len(first) / 2):
        return True
    raise InputError(
        f"{origin.file} seems to have no header, since its first {origin.unit} looks like the "
        f"others: {listed(first, 6)}. Give --names A,B,... to name its columns, or --no-header to "
        "number them from 0. If it is a header, give --header."
    )


def _values(cells: Sequence[str]) -> list[str]:
    """Return the cells that are numbers, unless they count the columns as pandas' names do."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    for start in (0, 1):
        if numbers == [str(count) for count in range(start, start + len(numbers))]:
            return []
    return numbers


def _signs_of_a_row(first: Sequence[str], below: Sequence[Line]) -> int:
    """Count the cells that no header has: vectors, and words that recur in their own column."""
    rows = [cells for _, cells in below if len(cells) == len(first) and cells[1:] != first[1:]]
    signs = 0
    for column, cell in enumerate(map(str.strip, first)):
        is_word = bool(cell) and not is_number(cell)
        recurs = is_word and any(row[column].strip() == cell for row in rows)
        if recurs or _WRITTEN_VECTOR.match(cell):
            signs += 1
    return signs


def _require_no_row(above: Sequence[Line], below: Sequence[Line], origin: Origin) -> None:
    """Refuse to take for a title what may be a row, as in a file that was sorted by lines."""

    def shape(cells: Sequence[str]) -> list[tuple[bool, bool]]:
        return [(bool(cell.strip()), is_number(cell)) for cell in cells]

    rows = [shape(cells) for _, cells in below[:HEADER_LINES]] if above else []
    for number, cells in above:
        if len(filled(cells)) > 1 and shape(cells) in rows:
            raise InputError(
                f"{origin.file}, {origin.unit} {number} stands above the header, and may be a "
                f"title or a row: {listed(cells, 6)}. Delete it, or move the header to the top."
            )


def _given_names(width: int, origin: Origin, reading: ReadOptions) -> list[str]:
    if len(reading.names) == width:
        return list(reading.names)
    if reading.names and not reading.is_hint:
        raise InputError(
            f"--names has {len(reading.names)} names, and {origin.file} has {width} columns. Give "
            "one for each."
        )
    log.info(f"{origin.file} has no header. Its columns are numbered from 0.")
    return [str(column) for column in range(width)]


def column_names(header: list[str], body: Sequence[Line], origin: Origin) -> dict[int, str]:
    """Return the names by position. A column with neither a name nor a value is left out."""
    header = [" ".join(cell.replace("\ufeff", "").split()) for cell in header]
    header[0] = header[0].removeprefix("# ")  # numpy.savetxt writes its header as a comment.
    rows = [cells for _, cells in body]
    if header[-1] and _has_row_names(len(header), rows):
        header = ["", *header]
    names = {
        index: name or f"{UNNAMED}{index}"
        for index, name in enumerate(header)
        if name or any(filled(row[index : index + 1]) for row in rows)
    }
    return dict(zip(names, distinct_names([*names.values()], origin.file), strict=True))


def _has_row_names(width: int, rows: Sequence[list[str]]) -> bool:
    """Tell whether each row starts with a name of its own, above which R writes nothing."""
    if any(len(row) != width + 1 for row in rows):
        return False
    # A separator at the end of each line makes rows wider too.
    has_last_column = sum(bool(row[-1].strip()) for row in rows) > len(rows) / 2
    return has_last_column and len({row[0] for row in rows}) == len(rows)


def distinct_names(names: Sequence[str], file: str) -> list[str]:
    """Rename repeated names as pandas does: a second `age` becomes `age.1`."""
    taken, seen, found = set(names), Counter[str](), []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += 1
        if new != name:
            log.info(f"{file} has {name!r} more than once. A later one is called {new!r}.")
        seen[name] = seen[name] or 1
        taken.add(new)
        found.append(new)
    return found
