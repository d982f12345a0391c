"""Find the header of a CSV file or a sheet, if it has one, and name the columns.

Titles may stand above the header. The *wanted* columns are those that the user named, such as the
concept, and a line that has one of their names is likely the header. A line that could be either a
header or a row raises an InputError, because a wrong guess would lose a row without a trace.
"""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from erasebench.errors import InputError
from erasebench.formats.batch import Origin, ReadOptions
from erasebench.formats.columns.values import is_number
from erasebench.formats.names import UNNAMED, distinct_names, normalise_text
from erasebench.log import log
from erasebench.text.wording import format_list

#: A line's number and its fields. This is a plain tuple, since a file may have millions.
Line = tuple[int, list[str]]
#: The header is looked for among this many lines.
HEADER_SEARCH_LINES = 20
_START_OF_A_VECTOR = re.compile(r"[\s[({]*(-?\d+\.\d[\de+-]*[ ,;]+){2}")


class TableStart(NamedTuple):
    """The first lines of a table, split into its header and its rows."""

    #: The header's fields. For a file without one, the stated names, or "0", "1" and so on.
    header: list[str]
    #: The lines that may be rows.
    first_rows: list[Line]
    has_header: bool


def names_any_column(fields: Sequence[str], names: Sequence[str]) -> bool:
    """Tell whether some field is one of these column names, apart from case and spacing.

    A name that is a number does not count, since a row might hold it too.
    """
    normalised_names = {normalise_text(name) for name in names if not is_number(name)}
    return not normalised_names.isdisjoint(map(normalise_text, fields))


def non_blank(fields: Sequence[str]) -> list[str]:
    """Return the fields that hold more than spaces."""
    return list(filter(str.strip, fields))


def find_header(head: list[Line], origin: Origin, options: ReadOptions) -> TableStart:
    """Split a file's first lines into the header and the rows, and leave out any titles."""
    expects_no_header = options.header is False or options.has_stated_names
    start = _find_table_start(head, wanted=() if expects_no_header else options.wanted)
    line_number, first_fields = head[start]
    above = head[:start]
    below = head[start + 1 :]
    start_message = f"{origin.file}: the table starts at {origin.unit} {line_number}."

    if _is_header(first_fields, below, origin, options):
        if above:
            _require_only_titles(above, below, origin)
            log.info(start_message)
        return TableStart(first_fields, below, has_header=True)

    # Without a header, the short lines above are rows too, unless each starts with a phrase and the
    # table's first column holds a number.
    rows = head
    if above and is_number(first_fields[0]) and all(" " in row[0].strip() for _, row in above):
        log.info(start_message)
        rows = head[start:]
    names = _names_without_header(len(first_fields), origin, options)
    return TableStart(names, rows, has_header=False)


def _find_table_start(head: list[Line], wanted: Sequence[str]) -> int:
    """Return the index of the table's first line. Titles above it have fewer fields.

    A line is wide if it has over half the usual number of fields. The table starts at the first
    wide line that names a wanted column, or else at the first line of about the usual width.
    """
    usual_width = statistics.median_high(len(non_blank(fields)) for _, fields in head)
    wide_lines = []
    for index, (_, fields) in enumerate(head):
        # The first field counts even if it is empty, since an index column has no name.
        width = 1 + len(non_blank(fields[1:]))
        if width > usual_width / 2:
            wide_lines.append((index, fields))
    for index, fields in wide_lines[:HEADER_SEARCH_LINES]:
        if names_any_column(fields, wanted):
            return index
    return next(index for index, fields in wide_lines if len(non_blank(fields)) >= usual_width - 1)


def _is_header(fields: list[str], below: list[Line], origin: Origin, options: ReadOptions) -> bool:
    """Tell whether the table's first line is a header. Raise an InputError if that is unclear."""
    if options.header is not None:
        return options.header
    if names_any_column(fields, options.names):
        return True
    if options.has_stated_names:
        return False
    n_numbers = _count_data_numbers(fields)
    if not names_any_column(fields, options.wanted):
        is_list_of_labels = len(fields) == 1 and bool(options.wanted)
        if is_list_of_labels or n_numbers > len(fields) / 2:
            return False
    n_row_like_fields = _count_row_like_fields(fields, below)
    if options.names:  # These are the names of another file, which had no header.
        return n_row_like_fields == 0
    # A word in a header may recur as a value, so some are tolerated in a line without numbers.
    n_tolerated = 0 if n_numbers else len(fields) / 2
    if n_row_like_fields <= n_tolerated:
        return True
    raise InputError(
        f"{origin.file} seems to have no header, since its first {origin.unit} looks like the "
        f"others: {format_list(fields, 6)}. Give --names A,B,... to name its columns, or "
        "--no-header to number them from 0. If it is a header, give --header."
    )


def _count_data_numbers(fields: Sequence[str]) -> int:
    """Count the numbers in a line. Return 0 if they count up from 0 or 1, as column names do."""
    numbers = [field.strip() for field in fields if is_number(field)]
    for start in (0, 1):
        if numbers == [str(count) for count in range(start, start + len(numbers))]:
            return 0
    return len(numbers)


def _count_row_like_fields(fields: Sequence[str], below: Sequence[Line]) -> int:
    """Count the fields that no header has: vectors, and words that recur in their own column."""
    # A repeat of the whole line does not count, since joined files repeat their header.
    rows = [row for _, row in below if len(row) == len(fields) and row[1:] != fields[1:]]
    n_row_like_fields = 0
    for column, field in enumerate(fields):
        text = field.strip()
        is_word = bool(text) and not is_number(text)
        recurs = is_word and any(row[column].strip() == text for row in rows)
        if recurs or _START_OF_A_VECTOR.match(text):
            n_row_like_fields += 1
    return n_row_like_fields


def _require_only_titles(above: Sequence[Line], below: Sequence[Line], origin: Origin) -> None:
    """Raise an InputError if a line above the header looks like a row, as after sorting a file."""
    patterns_of_rows = [_pattern_of(fields) for _, fields in below[:HEADER_SEARCH_LINES]]
    for line_number, fields in above:
        if len(non_blank(fields)) > 1 and _pattern_of(fields) in patterns_of_rows:
            raise InputError(
                f"{origin.file}, {origin.unit} {line_number} stands above the header, and may be "
                f"a title or a row: {format_list(fields, 6)}. Delete it, or move the header to the "
                "top."
            )


def _pattern_of(fields: Sequence[str]) -> list[tuple[bool, bool]]:
    """Return for each field whether it is filled, and whether it is a number."""
    return [(bool(field.strip()), is_number(field)) for field in fields]


def _names_without_header(width: int, origin: Origin, options: ReadOptions) -> list[str]:
    """Return names for a table without a header: those of `--names`, or else "0", "1" and so on."""
    if len(options.names) == width:
        return list(options.names)
    if options.has_stated_names:
        raise InputError(
            f"--names has {len(options.names)} names, and {origin.file} has {width} columns. Give "
            "one for each."
        )
    log.info(f"{origin.file} has no header. Its columns are numbered from 0.")
    return [str(column) for column in range(width)]


def column_names(header: list[str], first_rows: Sequence[Line], origin: Origin) -> dict[int, str]:
    """Return a clean and distinct name for each column, by the index of its field.

    A column that has neither a name nor a value in the first rows is left out.
    """
    header = [" ".join(field.replace("\ufeff", "").split()) for field in header]
    header[0] = header[0].removeprefix("# ")  # numpy.savetxt writes its header as a comment.
    rows = [fields for _, fields in first_rows]
    if header[-1] and _has_row_names(len(header), rows):
        header = ["", *header]
    names = {}
    for index, name in enumerate(header):
        if name:
            names[index] = name
        elif any(index < len(row) and row[index].strip() for row in rows):
            names[index] = f"{UNNAMED}{index}"
    return dict(zip(names, distinct_names(list(names.values()), origin.file), strict=True))


def _has_row_names(header_width: int, rows: Sequence[list[str]]) -> bool:
    """Tell whether each row starts with a unique name that has no field in the header, as in R."""
    if any(len(row) != header_width + 1 for row in rows):
        return False
    # A separator at the end of each line makes the rows wider too, but their last field is empty.
    has_last_column = sum(bool(row[-1].strip()) for row in rows) > len(rows) / 2
    return has_last_column and len({row[0] for row in rows}) == len(rows)
