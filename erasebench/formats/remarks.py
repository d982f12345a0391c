"""Tell a table's rows from its remarks. Only words among numbers or ids are surely a remark."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import isclose
from typing import Literal

from erasebench.errors import InputError
from erasebench.formats.batch import Origin
from erasebench.formats.header import Line, filled, has_wanted
from erasebench.formats.numbers import is_number
from erasebench.log import warn
from erasebench.text.wording import listed

# A comment, a footnote such as "Source: a survey", or psql's count of the rows.
_NOTE = re.compile(r"# |[^\W\d]+: |\(\d+ rows?\)$")
_TOTAL = re.compile(r"(Grand |Sub)?[Tt]otals?:?|TOTALS?:?|(Sum|SUM|Summe|Gesamt|Average):?")
_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")

#: What a column holds. Texts are those that the user gave a role, as by `--text`.
_Content = Literal["numbers or ids", "texts", "other"]


def without_remarks(
    lines: Iterable[Line],
    first_lines: Sequence[Line],
    names: Mapping[int, str],
    wanted: Sequence[str],
    origin: Origin,
) -> Iterator[Line]:
    """Yield the rows. Raise an InputError at a line that may be a row or a remark."""

    @cache
    def content_of(column: int) -> _Content:
        return _content(column, first_lines, has_role=has_wanted([names[column]], wanted))

    left_out: list[int] = []
    # What looks like a total is held back, and is a row after all if another row follows it.
    totals: list[Line] = []
    words_of_totals: set[str] = set()
    summed, column_sum, row_count = min(_column_of_numbers(first_lines), max(names)), 0.0, 0
    for number, cells in lines:
        values = filled(cells)
        first = values[0].strip()
        is_lone_phrase = len(values) == 1 and " " in first and not is_number(first)
        if is_lone_phrase and len(names) > 1:
            content = content_of(cells.index(values[0]))
            is_like_a_note = bool(_NOTE.match(first))
            if is_like_a_note and content == "numbers or ids":
                left_out.append(number)
                continue
            if content == "numbers or ids" or (is_like_a_note and content != "texts"):
                raise _ambiguous(number, cells, "note", origin)
        if _TOTAL.fullmatch(first) and first not in words_of_totals:
            words_of_totals.add(first)
            # A total has numbers but no label, and a row that lacks nothing is data.
            if len(values) < len(names) and any(map(is_number, values)):
                totals.append((number, cells))
                continue
        yield from totals
        totals.clear()
        column_sum, row_count = column_sum + _as_number(cells[summed]), row_count + 1
        yield number, cells
    for number, cells in totals:
        column = cells.index(filled(cells)[0])
        # Among ids, "total" may be one more. Then only its numbers can show that it is none.
        if content_of(column) != "numbers or ids" or not (
            _holds_numbers(column, first_lines) or _sums_up(cells[summed], column_sum, row_count)
        ):
            raise _ambiguous(number, cells, "total", origin)
        left_out.append(number)
    if left_out:
        places = listed([str(number) for number in sorted(left_out)])
        warn(f"{origin.file}: {origin.unit} {places} left out, as a total or a note.")


def _holds_numbers(column: int, lines: Sequence[Line]) -> bool:
    values = [cell for _, row in lines for cell in filled(row[column : column + 1])]
    return sum(map(is_number, values)) > len(values) / 2


def _column_of_numbers(lines: Sequence[Line]) -> int:
    """Return the first that holds numbers, or else the first of all."""
    width = len(lines[0][1]) if lines else 0
    return next((column for column in range(width) if _holds_numbers(column, lines)), 0)


def _as_number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return 0.0


def _sums_up(cell: str, column_sum: float, row_count: int) -> bool:
    """Whether the cell is empty, or the sum or the mean of its column."""
    expected = (column_sum, column_sum / max(row_count, 1))
    return not cell.strip() or any(isclose(_as_number(cell), e, rel_tol=0.01) for e in expected)


def _content(column: int, lines: Sequence[Line], *, has_role: bool) -> _Content:
    """Judge a column by the lines that are surely rows."""
    rows = [row for _, row in lines if len(filled(row)) > 1 and column < len(row)]
    values = [row[column].strip() for row in rows]
    values = [value for value in values if value and not _TOTAL.fullmatch(value)]
    if values and all(map(is_number, values)):
        return "numbers or ids"
    if has_role:
        are_labels = len(set(values)) < len(values) / 2 and " " not in "".join(values)
        return "other" if are_labels else "texts"
    if values and all(map(_WORD_WITH_A_DIGIT.fullmatch, values)):
        return "numbers or ids"
    return "other"


def _ambiguous(number: int, cells: list[str], remark: str, origin: Origin) -> InputError:
    return InputError(
        f"{origin.file}, {origin.unit} {number} may be a row or a {remark}: "
        f"{', '.join(filled(cells))[:60]!r}. Delete it if it is a {remark}. If it is a row, fill "
        "in its empty cells."
    )
