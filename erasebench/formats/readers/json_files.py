"""Read JSON Lines, or a JSON list of objects.

Each object is a row. A nested value becomes a column that is named by its path, as in
`response.data[0].embedding`. A row that is a bare list is read as the column `X`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions, rows_per_batch
from erasebench.formats.names import VECTORS
from erasebench.formats.nested_columns import ONLY_ITEM
from erasebench.formats.nested_records import Record, flatten_record
from erasebench.text.decoding import encoding_of, open_text

_TYPES_IN_A_VECTOR = {int, float, bool, type(None)}
_VECTOR_TYPE = pa.large_list(pa.float64())
# Text has this type, and so has any list or object that is no vector.
_TEXT_TYPE = pa.large_string()
_ONLY_ITEM = re.compile(re.escape(ONLY_ITEM))
# Spaces, line endings, and the character with which DOS ends a file.
_BLANK_CHARACTERS = " \t\r\n\x1a"

#: For each path, the Arrow types of the values that stand there. Missing values have no type.
_TypesByPath = dict[str, set[pa.DataType]]


class _Row(NamedTuple):
    """One row of a JSON file."""

    #: The row's line number in JSON Lines, and otherwise its position, counted from 1.
    number: int
    #: The row's innermost values by their paths.
    flat: Record
    #: The row as it was written.
    original: Any


class _Survey(NamedTuple):
    """What a first pass over a JSON file has found."""

    types: _TypesByPath
    n_rows: int
    #: The most values in one row, where each item of a list counts.
    width: int


def read_json(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of a JSON file in batches, each of which also keeps the original records."""
    encoding = encoding_of(path, options.encoding)
    survey = _survey_file(path, encoding)
    if not survey.types:
        raise InputError(f"{path} is empty. Give a file with one JSON object on each line.")
    whole_lists = _lists_to_keep_whole(survey.types)
    column_types = _choose_columns(survey.types, whole_lists)
    origin = Origin(
        str(path),
        "record",
        survey.n_rows,
        options.decimal or ".,",
        mixed_columns=frozenset(name for name, types in column_types.items() if len(types) > 1),
    )
    rows = _read_rows(path, encoding, whole_lists)
    while chunk := list(islice(rows, rows_per_batch(survey.width))):
        numbers, flat_records, originals = zip(*chunk, strict=True)
        columns = {}
        for name, types in column_types.items():
            columns[name] = _make_column([record.get(name) for record in flat_records], types)
        yield Batch(pa.table(columns), np.array(numbers), origin, records=originals)


def _survey_file(path: Path, encoding: str) -> _Survey:
    """Read the whole file to find the types at each path, and the number and width of the rows.

    This takes a pass of its own, since a key may first appear, or change type, on the last line.
    """
    types: _TypesByPath = defaultdict(set)
    n_rows = 0
    width = 0
    for row in _read_rows(path, encoding):
        n_values = 0
        for name, value in row.flat.items():
            n_values += len(value) if isinstance(value, list) else 1
            types_of_path = types[name]  # This records the path, even if its value is missing.
            # Python writes a missing value of any type as NaN, which alone differs from itself.
            is_missing = value in (None, [], {}) or value != value
            if not is_missing:
                types_of_path.add(_arrow_type(value))
        n_rows += 1
        width = max(width, n_values)
    return _Survey(types, n_rows, width)


def _lists_to_keep_whole(types: _TypesByPath) -> set[str]:
    """Return the paths of lists that were flattened in some rows, but could not be in all.

    That happens if a list holds one record in some rows, and several in others.
    """
    flattened_lists: set[str] = set()
    for path in types:
        flattened_lists.update(path[: match.start()] for match in _ONLY_ITEM.finditer(path))
    return {path for path in flattened_lists if _TEXT_TYPE in types.get(path, ())}


def _choose_columns(types: _TypesByPath, whole_lists: Collection[str]) -> _TypesByPath:
    """Return the paths that become columns, with their types."""
    inside_whole_lists = tuple(path + ONLY_ITEM for path in whole_lists)
    columns = {path: types[path] for path in types if not path.startswith(inside_whole_lists)}
    # An object that is null or empty in some rows is no column, if other rows have values in it.
    always_missing = [path for path in columns if not columns[path]]
    for path in always_missing:
        if any(other.startswith((f"{path}.", path + ONLY_ITEM)) for other in columns):
            del columns[path]
    return columns


def _read_rows(path: Path, encoding: str, whole_lists: Collection[str] = ()) -> Iterator[_Row]:
    """Yield each row of the file. The lists at the paths in `whole_lists` are not flattened."""
    for number, value in _read_values(path, encoding):
        if not isinstance(value, dict):
            record = {VECTORS: value}
        elif _is_stored_by_column(value):
            raise InputError(f"{path} is stored by column. Save it with orient='records'.")
        else:
            record = value
        yield _Row(number, flatten_record(record, whole_lists), value)


def _is_stored_by_column(json_object: Record) -> bool:
    """Tell whether an object is a whole table, `{column: {"0": value}}`, as pandas writes one."""
    columns = json_object.values()
    return len(columns) > 1 and all(
        isinstance(column, dict) and "0" in column for column in columns
    )


def _read_values(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """Yield the number and the parsed JSON value of each row.

    In JSON Lines the number is that of the line. If the file is one list or is indented, it is
    read whole, and its rows are counted from 1.
    """
    line_number = 0
    with open_text(path, encoding) as stream:
        lines = ((number, line.lstrip("\ufeff")) for number, line in enumerate(stream, 1))
        lines = ((number, line) for number, line in lines if line.strip(_BLANK_CHARACTERS))
        head = list(islice(lines, 2))
        try:
            if _must_be_read_whole([line for _, line in head]):
                text = "".join(line for _, line in chain(head, lines))
                yield from enumerate(_parse_documents(text), 1)
            else:
                for line_number, line in chain(head, lines):
                    yield line_number, json.loads(line.rstrip().removesuffix(","))
        except (json.JSONDecodeError, RecursionError) as error:
            bad_line = line_number or getattr(error, "lineno", 1)
            raise InputError(
                f"{path}, line {bad_line} is not valid JSON ({getattr(error, 'msg', 'too deep')}). "
                "Give one whole object on each line."
            ) from None


def _must_be_read_whole(first_lines: list[str]) -> bool:
    """Tell from a file's first two lines whether it is one list or indented, and not JSON Lines."""
    if not first_lines:
        return False
    first_characters = "".join(first_lines[0][:200].split())[:2]
    if first_characters in ("[", "[{", "[[", "{"):
        return True
    return len(first_lines) == 1 and first_characters.startswith("[")


def _parse_documents(text: str) -> Iterator[Any]:
    """Yield each JSON value in a text of one or more. A list gives its items one by one."""
    decoder = json.JSONDecoder()
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        value, position = decoder.raw_decode(text, position)
        if isinstance(value, list):
            yield from value
        else:
            yield value


def _arrow_type(value: Any) -> pa.DataType:
    """Return the Arrow type that can hold a JSON value. Whatever fits no other type is text."""
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int) and abs(value) < 2**63:
        return pa.int64()
    if isinstance(value, float):
        return pa.float64()
    if isinstance(value, list) and set(map(type, value)) <= _TYPES_IN_A_VECTOR:
        return _VECTOR_TYPE
    return _TEXT_TYPE


def _make_column(values: list[Any], types: set[pa.DataType]) -> pa.Array:
    """Make an Arrow column of JSON values, given all the `types` that it has in the whole file.

    Integers among floats become floats. Any other mixture of types becomes text.
    """
    # Only NaN differs from itself.
    values = [None if value != value else value for value in values]
    if types and _TEXT_TYPE not in types:
        values = [None if value in ([], {}) else value for value in values]
    if types == {pa.int64(), pa.float64()}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if len(types) == 1 and _TEXT_TYPE not in types:
        [only_type] = types
        return pa.array(values, only_type)
    texts = [
        value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    return pa.array(texts, _TEXT_TYPE)
