"""Read a column's values as text or as numbers.

Numbers are read as people write them: `1,5`, `1.234,5`, `(1.5)` and `15%` all count.
"""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch

#: What programs write for a missing number, in lower case.
MISSING_MARKERS = ("na", "n/a", "#n/a", "nan", "none", "null", "<na>", "?", "-", ".")
# The mark that groups thousands, by the decimal mark. A space or an apostrophe may do so too.
_THOUSANDS_MARKS = {".": ",", ",": "."}
# The pattern of a number, by its decimal mark.
_NUMBER_PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, thousands in _THOUSANDS_MARKS.items()
}
_NUMBER_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in _NUMBER_PATTERNS.items()}
# Text that matches this may need the replacements below, which are applied in their order.
_NEEDS_CLEANING = "[^0-9.,eE+-]|-$"
_REPLACEMENTS = (
    ("[\xa0\u202f\u2009]", " "),  # No-break and thin spaces.
    ("\u2019", "'"),  # A curly apostrophe.
    ("[\u2212\u2013]", "-"),  # A minus sign or a dash.
    (r'^="(.*)"$', r"\1"),  # Excel's ="007".
    ("^'|\u200b| ?[$€£¥%] ?", ""),  # A leading apostrophe, a zero-width space, or a unit.
    (r"^\((.*)\)$", r"-\1"),  # An accountant's (1.5).
    (r"^(.*\d)-$", r"-\1"),  # A minus after the number.
    ("^(?i:true)$", "1"),
    ("^(?i:false)$", "0"),
)
_MOST_VALUES_TO_DETECT_MARK = 20_000


def is_number(text: str) -> bool:
    """Tell whether a text is a number, with either a decimal point or a decimal comma."""
    return any(match(text.strip()) for match in _NUMBER_MATCHERS.values())


def parse_number(text: str, decimal_marks: str) -> float | None:
    """Return the value of one written number, or None if `is_number` rejects the text.

    A text that either mark could explain, such as 1,234, is read with the first of `decimal_marks`.
    """
    text = text.strip()
    for mark in decimal_marks + ".,":
        if _NUMBER_MATCHERS[mark](text):
            ungrouped = text.replace(_THOUSANDS_MARKS[mark], "").replace(" ", "").replace("'", "")
            return float(ungrouped.replace(mark, "."))
    return None


def detect_decimal_marks(texts: Iterable[str]) -> str:
    """Return the decimal mark that most of these texts need: ".", ",", or ".," for a tie."""
    votes = dict.fromkeys(_NUMBER_MATCHERS, 0)
    for text in islice(texts, _MOST_VALUES_TO_DETECT_MARK):
        marks = [mark for mark, match in _NUMBER_MATCHERS.items() if match(text.strip())]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return "".join(mark for mark in votes if votes[mark] == max(votes.values()))


def is_text(data_type: pa.DataType) -> bool:
    """Tell whether an Arrow type holds text."""
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type))


def is_numeric(data_type: pa.DataType) -> bool:
    """Tell whether an Arrow type holds numbers or booleans."""
    return bool(
        pa.types.is_floating(data_type)
        or pa.types.is_integer(data_type)
        or pa.types.is_boolean(data_type)
        or pa.types.is_decimal(data_type)
    )


def is_mostly_true(flags: Array) -> bool:
    """Tell whether more than half of the flags are true."""
    return bool(flags.sum() > len(flags) / 2)


def holds_single_values(batch: Batch, name: str) -> bool:
    """Tell whether a column has one plain value in each row, and no list, record or bytes."""
    data_type = batch.column(name).type
    return not (
        pa.types.is_binary(data_type)
        or pa.types.is_large_binary(data_type)
        or pa.types.is_fixed_size_binary(data_type)
        or pa.types.is_nested(data_type)
        or isinstance(data_type, pa.BaseExtensionType)
    )


def column_as_text(batch: Batch, name: str) -> pa.Array:
    """Return a column's values as text without surrounding spaces. A missing value gives ""."""
    column = batch.column(name)
    if pa.types.is_floating(column.type):
        column = pa.array(to_floats(column), from_pandas=True)  # NaN becomes missing.
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.large_string()).fill_null(""))
    except pa.ArrowException:
        raise InputError(
            f"{batch.origin.file}: the column {name!r} holds {column.type}. Name a column with one "
            "value per row."
        ) from None


def column_as_strings(batch: Batch, name: str) -> Array:
    """Return a column's values as trimmed Python strings, in a NumPy array of objects."""
    return np.array(column_as_text(batch, name).to_pylist(), object)


def to_floats(column: pa.Array) -> Array:
    """Convert an Arrow column to NumPy floats, with NaN for a missing value.

    Columns of float16 and float32 give float32, and all others give float64.
    """
    is_narrow = column.type in (pa.float16(), pa.float32())
    float_type = pa.float32() if is_narrow else pa.float64()
    return np.asarray(column.cast(float_type, safe=False).to_numpy(zero_copy_only=False))


def column_as_numbers(batch: Batch, name: str) -> Array:
    """Return a column's values as floats, even if they are text. What is no number gives NaN."""
    column = batch.column(name)
    if is_numeric(column.type):
        return to_floats(column)
    has_decimal_points = "." in batch.origin.decimal_marks and not _are_points_ambiguous(batch)
    if has_decimal_points and is_text(column.type):
        try:
            return to_floats(column)  # This is fast, but fails unless every number is plain.
        except pa.ArrowInvalid:
            pass
    return _parse_numbers(batch, name)


def _are_points_ambiguous(batch: Batch) -> bool:
    """Tell whether 1.234 may mean 1234 in this file, whose first rows showed no decimal mark."""
    return batch.origin.may_group_with_points and len(batch.origin.decimal_marks) > 1


def _parse_numbers(batch: Batch, name: str) -> Array:
    """Parse a column whose numbers may have decimal commas, grouped thousands or units.

    A number such as 1,234 can be read with either decimal mark. It gets the mark that the column's
    other numbers need, or else the file's. If both remain possible, raise an InputError.
    """
    texts = column_as_text(batch, name)
    cleaned = _clean_numbers(texts)
    with_point = _parse_with_mark(cleaned, ".")
    with_comma = _parse_with_mark(cleaned, ",")
    values = np.where(np.isnan(with_point), with_comma, with_point)
    is_ambiguous = (with_point != with_comma) & ~np.isnan(with_point + with_comma)
    if is_ambiguous.any():
        marks = _needed_marks(with_point, with_comma) or batch.origin.decimal_marks
        if marks == ",":
            values = np.where(is_ambiguous, with_comma, values)
        elif len(marks) > 1:
            if not _are_points_ambiguous(batch):  # Then 1.234 is a decimal, as it usually is.
                is_ambiguous &= np.asarray(pc.match_substring(cleaned, ","))
            if is_ambiguous.any():
                row = int(is_ambiguous.argmax())
                raise InputError(
                    f"{batch.where(row, name)}: {texts[row].as_py()!r} may be {with_point[row]:g} "
                    f"or {with_comma[row]:g}. Say which mark the decimals have: --decimal . or "
                    "--decimal ,"
                )
    is_percentage = np.asarray(pc.match_substring(texts, "%"))
    return np.asarray(values / np.where(is_percentage, 100, 1))


def _clean_numbers(texts: pa.Array) -> pa.Array:
    """Remove units from written numbers, and give their signs and spaces the usual form."""
    if pc.any(pc.match_substring_regex(texts, _NEEDS_CLEANING)).as_py():
        for pattern, replacement in _REPLACEMENTS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _parse_with_mark(texts: pa.Array, mark: str) -> Array:
    """Parse numbers that have this decimal mark. Any other text gives NaN."""
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER_PATTERNS[mark]), texts, None)
    ungrouped = pc.replace_substring_regex(numbers, f"[{_THOUSANDS_MARKS[mark]} ']", "")
    return to_floats(pc.replace_substring(ungrouped, mark, "."))


def _needed_marks(with_point: Array, with_comma: Array) -> str:
    """Return each decimal mark that is the only one with which some value could be parsed.

    The arguments are one column as parsed with each mark, with NaN where that failed.
    """
    marks = ""
    if (np.isnan(with_comma) & ~np.isnan(with_point)).any():
        marks += "."
    if (np.isnan(with_point) & ~np.isnan(with_comma)).any():
        marks += ","
    return marks
