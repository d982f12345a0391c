"""Leave out the remarks of a CSV file or a sheet, which are the lines that are no rows of data.

A remark is either a *note*, which is a lone phrase such as "# draft" or "Source: a survey", or a
*total* below the last row. No row may be lost. So a line counts as a remark only if its words stand
in a column of numbers or ids. Any other line that may be a remark raises an InputError.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isclose, isfinite
from typing import Literal

from erasebench.errors import InputError
from erasebench.formats.batch import Origin
from erasebench.formats.columns.values import is_number, parse_number
from erasebench.formats.readers.header import Line, names_any_column, non_blank
from erasebench.log import warn
from erasebench.text.wording import format_list

# How a note starts: with "# ", with a word and a colon, or as psql's "(20 rows)".
_NOTE = re.compile(r"# |[^\W\d]+: |\(\d+ rows?\)$")
_TOTAL = re.compile(r"(Grand |Sub)?[Tt]otals?:?|TOTALS?:?|(Sum|SUM|Summe|Gesamt|Average):?")
# An id has a digit, and no space.
_ID = re.compile(r"\S*\d\S*")
# A total may have been rounded, and so may be off by this share.
_TOLERANCE_OF_A_TOTAL = 0.01

#: What a column holds, which decides what a lone phrase in it is.
#:
#: - Among "numbers or ids", a phrase cannot be a plain value.
#: - In "free text", every phrase is a value. Only a column that the user named can be free text.
#: - In any "other" column, such as one of labels, a phrase that starts like a note may be either.
_Content = Literal["numbers or ids", "free text", "other"]


def skip_remarks(
    lines: Iterable[Line],
    first_lines: Sequence[Line],
    names_by_index: Mapping[int, str],
    wanted: Sequence[str],
    origin: Origin,
) -> Iterator[Line]:
    """Yield the lines that are rows, and warn of the notes and totals that are left out.

    Raise an InputError at a line that may be a row or a remark.

    Args:
        lines: the table's lines, none of them blank, each padded to the table's width.
        first_lines: the first of those lines, which show what each column holds.
        names_by_index: each column's name, by the index of its field.
        wanted: the names of the columns that the user asked for, as with `--text`.
    """
    columns = _Columns(first_lines, names_by_index, wanted)
    skipped_line_numbers: list[int] = []
    # What looks like a total is held back. It is a row after all if another row follows it.
    possible_totals: list[Line] = []
    seen_total_words: set[str] = set()
    # A total is checked against the sum of this one column.
    last_column = max(names_by_index.keys())
    summed_column = min(columns.first_with_numbers(), last_column)
    column_sum = 0.0
    n_rows = 0

    for line_number, fields in lines:
        values = non_blank(fields)
        if (
            len(values) == 1
            and len(names_by_index) > 1
            and _is_note(line_number, fields, columns, origin)
        ):
            skipped_line_numbers.append(line_number)
            continue
        first_value = values[0].strip()
        # A word such as "Total" that recurs is an ordinary value.
        if _TOTAL.fullmatch(first_value) and first_value not in seen_total_words:
            seen_total_words.add(first_value)
            # A total has numbers but no labels, so a line that lacks nothing is a row.
            if len(values) < len(names_by_index) and any(is_number(value) for value in values):
                possible_totals.append((line_number, fields))
                continue
        yield from possible_totals
        possible_totals.clear()
        column_sum += _number_or_zero(fields[summed_column], origin.decimal_marks)
        n_rows += 1
        yield line_number, fields

    for line_number, fields in possible_totals:
        adds_up = _adds_up(fields[summed_column], column_sum, n_rows, origin.decimal_marks)
        if not _is_surely_a_total(fields, columns, adds_up=adds_up):
            raise _ambiguity_error(line_number, fields, "total", origin)
        skipped_line_numbers.append(line_number)
    if skipped_line_numbers:
        line_list = format_list([str(line_number) for line_number in sorted(skipped_line_numbers)])
        warn(f"{origin.file}: {origin.unit} {line_list} left out, as a total or a note.")


def is_surely_a_row(first_field: str, other_field: str) -> bool:
    """Tell whether a line with this first field, and this one among its others, is no remark."""
    first_value = first_field.strip()
    return bool(first_value and other_field.strip()) and not _TOTAL.fullmatch(first_value)


class _Columns:
    """What each column of a table holds, as judged by the table's first lines."""

    def __init__(
        self, first_lines: Sequence[Line], names_by_index: Mapping[int, str], wanted: Sequence[str]
    ) -> None:
        self._rows = [fields for _, fields in first_lines]
        self._names = names_by_index
        self._wanted = wanted
        self._contents: dict[int, _Content] = {}

    def holds_mostly_numbers(self, column: int) -> bool:
        """Tell whether more than half of a column's values are numbers."""
        values = non_blank([row[column] for row in self._rows if column < len(row)])
        return sum(is_number(value) for value in values) > len(values) / 2

    def first_with_numbers(self) -> int:
        """Return the index of the first column that holds mostly numbers, or 0 if none does."""
        width = len(self._rows[0]) if self._rows else 0
        for column in range(width):
            if self.holds_mostly_numbers(column):
                return column
        return 0

    def content(self, column: int) -> _Content:
        """Return what a column holds. Each column is judged only once."""
        if column not in self._contents:
            self._contents[column] = self._judge_content(column)
        return self._contents[column]

    def _judge_content(self, column: int) -> _Content:
        """Judge what a column holds by the lines with several values, which cannot be notes."""
        rows = [row for row in self._rows if len(non_blank(row)) > 1 and column < len(row)]
        values = [row[column].strip() for row in rows]
        values = [value for value in values if value and not _TOTAL.fullmatch(value)]
        if values and all(is_number(value) for value in values):
            return "numbers or ids"
        if names_any_column([self._names[column]], self._wanted):
            # Labels are single words that mostly recur.
            are_labels = len(set(values)) < len(values) / 2 and " " not in "".join(values)
            return "other" if are_labels else "free text"
        if values and all(_ID.fullmatch(value) for value in values):
            return "numbers or ids"
        return "other"


def _is_note(line_number: int, fields: list[str], columns: _Columns, origin: Origin) -> bool:
    """Tell whether a line with one value is a note. Raise an InputError if that is unclear."""
    column = _first_filled_column(fields)
    text = fields[column].strip()
    is_phrase = " " in text and not is_number(text)
    if not is_phrase:
        return False
    content = columns.content(column)
    looks_like_a_note = bool(_NOTE.match(text))
    if content == "numbers or ids" and looks_like_a_note:
        return True
    if content == "numbers or ids" or (content == "other" and looks_like_a_note):
        raise _ambiguity_error(line_number, fields, "note", origin)
    return False


def _is_surely_a_total(fields: list[str], columns: _Columns, *, adds_up: bool) -> bool:
    """Tell whether a last line that starts with a word such as "Total" cannot be a row.

    `adds_up` says whether the line agrees with the sum or the mean of the rows above it.
    """
    column = _first_filled_column(fields)
    if columns.content(column) != "numbers or ids":
        return False
    # Among ids, "total" may be one more id. Then only the line's numbers can show that it is not.
    return columns.holds_mostly_numbers(column) or adds_up


def _first_filled_column(fields: list[str]) -> int:
    """Return the index of the first field that is not blank."""
    return fields.index(non_blank(fields)[0])


def _adds_up(field: str, column_sum: float, n_rows: int, decimal_marks: str) -> bool:
    """Tell whether a total's field is empty, or is about the sum or the mean of its column."""
    if not field.strip():
        return True
    total = _number_or_zero(field, decimal_marks)
    column_mean = column_sum / max(n_rows, 1)
    return any(
        isclose(total, expected, rel_tol=_TOLERANCE_OF_A_TOTAL)
        for expected in (column_sum, column_mean)
    )


def _number_or_zero(field: str, decimal_marks: str) -> float:
    """Return the number in a field, or 0 if it holds none."""
    if decimal_marks.startswith("."):
        # This runs for every row, and `float` reads most fields several times as fast.
        try:
            value = float(field)
        except ValueError:
            pass
        else:
            return value if isfinite(value) else 0.0
    return parse_number(field, decimal_marks) or 0.0


def _ambiguity_error(
    line_number: int, fields: list[str], remark_type: str, origin: Origin
) -> InputError:
    """Return the error for a line that may be a row or a `remark_type`: "note" or "total"."""
    return InputError(
        f"{origin.file}, {origin.unit} {line_number} may be a row or a {remark_type}: "
        f"{', '.join(non_blank(fields))[:60]!r}. Delete it if it is a {remark_type}. If it is a "
        "row, fill in its empty fields."
    )
