"""Tell the rows of a CSV file or a sheet from its remarks: comments, footnotes and totals.

No row may be lost. So a line counts as a remark only if its words stand in a column of numbers or
ids. For any other line that may be a remark, the user is asked.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isclose
from typing import Literal

from erasebench.errors import InputError
from erasebench.formats.batch import Origin
from erasebench.formats.columns.values import is_number
from erasebench.formats.readers.header import Line, names_any_column, non_blank
from erasebench.log import warn
from erasebench.text.wording import listed

# The start of a comment, of a footnote such as "Source: a survey", or psql's count of the rows.
_NOTE = re.compile(r"# |[^\W\d]+: |\(\d+ rows?\)$")
_TOTAL = re.compile(r"(Grand |Sub)?[Tt]otals?:?|TOTALS?:?|(Sum|SUM|Summe|Gesamt|Average):?")
_ID = re.compile(r"\S*\d\S*")
# A total may have been rounded.
_TOLERANCE_OF_A_TOTAL = 0.01

#: What a column holds. Free text counts only in a column that the user named, as with `--text`.
_Content = Literal["numbers or ids", "free text", "other"]


def skip_remarks(
    lines: Iterable[Line],
    first_lines: Sequence[Line],
    names: Mapping[int, str],
    wanted: Sequence[str],
    origin: Origin,
) -> Iterator[Line]:
    """Yield the lines that are rows, and warn of the notes and totals that are left out.

    Raise an InputError at a line that may be either. `first_lines` show what each column holds,
    `names` has the columns' names by index, and `wanted` has the columns that the user named.
    """
    columns = _Columns(first_lines, names, wanted)
    skipped_numbers: list[int] = []
    # What looks like a total is held back. It is a row after all if another row follows it.
    possible_totals: list[Line] = []
    seen_total_words: set[str] = set()
    # A total is checked against the sum of this one column.
    summed_column = min(columns.first_with_numbers(), max(names))
    column_sum = 0.0
    n_rows = 0

    for number, fields in lines:
        values = non_blank(fields)
        if len(values) == 1 and len(names) > 1 and _is_note(number, fields, columns, origin):
            skipped_numbers.append(number)
            continue
        first_value = values[0].strip()
        # A word such as "Total" that recurs is an ordinary value.
        if _TOTAL.fullmatch(first_value) and first_value not in seen_total_words:
            seen_total_words.add(first_value)
            # A total has numbers but no labels, so a line that lacks nothing is a row.
            if len(values) < len(names) and any(is_number(value) for value in values):
                possible_totals.append((number, fields))
                continue
        yield from possible_totals
        possible_totals.clear()
        column_sum += _number_or_zero(fields[summed_column])
        n_rows += 1
        yield number, fields

    for number, fields in possible_totals:
        adds_up = _adds_up(fields[summed_column], column_sum, n_rows)
        if not _is_surely_a_total(fields, columns, adds_up=adds_up):
            raise _ambiguity_error(number, fields, "total", origin)
        skipped_numbers.append(number)
    if skipped_numbers:
        numbers = listed([str(number) for number in sorted(skipped_numbers)])
        warn(f"{origin.file}: {origin.unit} {numbers} left out, as a total or a note.")


class _Columns:
    """What each column of a table holds, as judged by the table's first lines."""

    def __init__(
        self, first_lines: Sequence[Line], names: Mapping[int, str], wanted: Sequence[str]
    ) -> None:
        self._rows = [fields for _, fields in first_lines]
        self._names = names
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
            are_labels = len(set(values)) < len(values) / 2 and " " not in "".join(values)
            return "other" if are_labels else "free text"
        if values and all(_ID.fullmatch(value) for value in values):
            return "numbers or ids"
        return "other"


def _is_note(number: int, fields: list[str], columns: _Columns, origin: Origin) -> bool:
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
        raise _ambiguity_error(number, fields, "note", origin)
    return False


def _is_surely_a_total(fields: list[str], columns: _Columns, *, adds_up: bool) -> bool:
    """Tell whether a last line that starts with a word such as "Total" cannot be a row."""
    column = _first_filled_column(fields)
    if columns.content(column) != "numbers or ids":
        return False
    # Among ids, "total" may be one more id. Then only the line's numbers can show that it is not.
    return columns.holds_mostly_numbers(column) or adds_up


def _first_filled_column(fields: list[str]) -> int:
    """Return the index of the first field that is not blank."""
    return fields.index(non_blank(fields)[0])


def _number_or_zero(field: str) -> float:
    """Parse a number with a decimal point or comma. Return 0 for anything else."""
    try:
        return float(field.replace(",", "."))
    except ValueError:
        return 0.0


def _adds_up(field: str, column_sum: float, n_rows: int) -> bool:
    """Tell whether a total's field is empty, or is about the sum or the mean of its column."""
    if not field.strip():
        return True
    column_mean = column_sum / max(n_rows, 1)
    return any(
        isclose(_number_or_zero(field), expected, rel_tol=_TOLERANCE_OF_A_TOTAL)
        for expected in (column_sum, column_mean)
    )


def _ambiguity_error(number: int, fields: list[str], remark: str, origin: Origin) -> InputError:
    """Return the error for a line that may be a row, or the sort of `remark` named."""
    return InputError(
        f"{origin.file}, {origin.unit} {number} may be a row or a {remark}: "
        f"{', '.join(non_blank(fields))[:60]!r}. Delete it if it is a {remark}. If it is a row, "
        "fill in its empty fields."
    )
