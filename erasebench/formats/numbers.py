"""Numbers as people write them: 1,5 and 1.234,5 and (1.5) and 15%."""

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
NO_NUMBER = ("na", "n/a", "#n/a", "nan", "none", "null", "<na>", "?", "-", ".")
_OTHER_MARK = {".": ",", ",": "."}
_SPELLINGS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, other in _OTHER_MARK.items()
}
_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in _SPELLINGS.items()}
_CLEANING = (
    ("[\xa0\u202f\u2009]", " "),
    ("\u2019", "'"),
    ("[\u2212\u2013]", "-"),
    (r'^="(.*)"$', r"\1"),
    ("^'|\u200b| ?[$€£¥%] ?", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    ("^(?i:true)$", "1"),
    ("^(?i:false)$", "0"),
)


def is_number(cell: str) -> bool:
    return any(match(cell.strip()) for match in _MATCHERS.values())


def decimal_marks(cells: Iterable[str]) -> str:
    """The mark that most cells prove, or both if none does."""
    votes = dict.fromkeys(_MATCHERS, 0)
    for cell in islice(cells, 20_000):
        marks = [mark for mark, match in _MATCHERS.items() if match(cell.strip())]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return "".join(mark for mark in votes if votes[mark] == max(votes.values()))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def mostly(flags: Array) -> bool:
    return bool(flags.sum() > len(flags) / 2)


def holds_single_values(batch: Batch, name: str) -> bool:
    kind = batch.column(name).type
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    if is_bytes or pa.types.is_fixed_size_binary(kind):
        return False
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def texts(batch: Batch, name: str) -> pa.Array:
    """Any column of single values as trimmed text. A missing value is empty."""
    column = batch.column(name)
    if pa.types.is_floating(column.type):
        column = pa.array(floats(column), from_pandas=True)
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.large_string()).fill_null(""))
    except pa.ArrowException:
        raise InputError(
            f"{batch.origin.file}: the column {name!r} holds {column.type}. Name a column with one "
            "value per row."
        ) from None


def floats(column: pa.Array) -> Array:
    """Of a numeric column: float32 if that holds them exactly, and NaN where one is missing."""
    narrow = column.type in (pa.float16(), pa.float32())
    wanted = pa.float32() if narrow else pa.float64()
    return np.asarray(column.cast(wanted, safe=False).to_numpy(zero_copy_only=False))


def numbers(batch: Batch, name: str) -> Array:
    """Of any column of single values. A cell that is no number gives NaN."""
    column = batch.column(name)
    if is_numeric(column.type):
        return floats(column)
    if "." in batch.origin.decimals and not _doubts_points(batch) and is_text(column.type):
        try:
            return floats(column)
        except pa.ArrowInvalid:
            pass
    return _written_numbers(batch, name)


def _doubts_points(batch: Batch) -> bool:
    return batch.origin.doubts_points and len(batch.origin.decimals) > 1


def _written_numbers(batch: Batch, name: str) -> Array:
    written = cells = texts(batch, name)
    if pc.any(pc.match_substring_regex(cells, "[^0-9.,eE+-]|-$")).as_py():
        for pattern, replacement in _CLEANING:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    point, comma = (_read(cells, mark) for mark in ".,")
    values = np.where(np.isnan(point), comma, point)
    unclear = (point != comma) & ~np.isnan(point + comma)
    if unclear.any():
        proofs = {".": np.isnan(comma) > np.isnan(point), ",": np.isnan(point) > np.isnan(comma)}
        marks = "".join(mark for mark in proofs if proofs[mark].any()) or batch.origin.decimals
        if len(marks) > 1 and not _doubts_points(batch):
            unclear &= np.asarray(pc.match_substring(cells, ","))
        if len(marks) > 1 and unclear.any():
            row = int(unclear.argmax())
            raise InputError(
                f"{batch.where(row, name)}: {written[row].as_py()!r} may be {point[row]:g} or "
                f"{comma[row]:g}. Say which mark the decimals have: --decimal . or --decimal ,"
            )
        values = np.where(unclear & (marks == ","), comma, values)
    return np.asarray(values / np.where(np.asarray(pc.match_substring(written, "%")), 100, 1))


def _read(cells: pa.Array, mark: str) -> Array:
    valid = pc.if_else(pc.match_substring_regex(cells, _SPELLINGS[mark]), cells, None)
    bare = pc.replace_substring_regex(valid, f"[{_OTHER_MARK[mark]} ']", "")
    return floats(pc.replace_substring(bare, mark, "."))
