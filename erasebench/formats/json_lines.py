"""JSON Lines, and a JSON list of objects."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import VECTORS, Batch, Origin, ReadOptions, batch_rows
from erasebench.formats.json_nesting import Record, flat_items
from erasebench.formats.nesting import ONLY_ITEM
from erasebench.text.decoding import encoding_of, open_text

_NUMBERS = {int, float, bool, type(None)}
_VECTOR, _TEXT = pa.large_list(pa.float64()), pa.large_string()
_ONLY_ITEM = re.compile(re.escape(ONLY_ITEM))


def read_json_lines(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    encoding = encoding_of(path, reading.encoding)
    kinds, count, width = _survey(path, encoding)
    if not kinds:
        raise InputError(f"{path} is empty. Give a file with one JSON object on each line.")
    # A list of records stays whole if some row has several.
    lists = {name[: found.start()] for name in kinds for found in _ONLY_ITEM.finditer(name)}
    closed = {name for name in lists if _TEXT in kinds.get(name, ())}
    within_closed = tuple(name + ONLY_ITEM for name in closed)
    kinds = {name: kinds[name] for name in kinds if not name.startswith(within_closed)}
    # A record that is missing or empty in some rows is still known by what it holds in the others.
    for name in [name for name in kinds if not kinds[name]]:
        if any(other.startswith((f"{name}.", name + ONLY_ITEM)) for other in kinds):
            del kinds[name]
    mixed = frozenset(name for name in kinds if len(kinds[name]) > 1)
    origin = Origin(str(path), "record", count, reading.decimal or ".,", mixed=mixed)
    records = _records(path, encoding, closed)
    while chunk := list(islice(records, batch_rows(width))):
        numbers, flat, written = zip(*chunk, strict=True)
        columns = {name: _column([row.get(name) for row in flat], kinds[name]) for name in kinds}
        yield Batch(pa.table(columns), np.array(numbers), origin, written)


def _survey(path: Path, encoding: str) -> tuple[dict[str, set[pa.DataType]], int, int]:
    """Return each key's types, the number of records, and the most values that one has.

    This takes a pass of its own, since a key may first appear, or change type, on the last line.
    """
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    count = width = 0
    for _, record, _ in _records(path, encoding):
        count += 1
        width = max(width, sum(len(v) if isinstance(v, list) else 1 for v in record.values()))
        for name, value in record.items():
            # Python writes a missing value as NaN, whatever the type of the others.
            is_missing = value in (None, [], {}) or value != value
            kinds[name].update([] if is_missing else [_kind(value)])
    return kinds, count, width


def _records(
    path: Path, encoding: str, closed: Collection[str] = ()
) -> Iterator[tuple[int, Record, Any]]:
    """Yield each record's number, its flat form, and its form as written."""
    for number, value in _values(path, encoding):
        if isinstance(value, dict) and _is_by_column(value):
            raise InputError(f"{path} is stored by column. Save it with orient='records'.")
        record = value if isinstance(value, dict) else {VECTORS: value}
        yield number, dict(flat_items(record, closed)), value


def _is_by_column(record: Record) -> bool:
    """As pandas writes JSON unless it is told otherwise."""
    columns = record.values()
    return len(record) > 1 and all(isinstance(each, dict) and "0" in each for each in columns)


def _values(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """Numbered by their lines, unless the file is one list or is indented."""
    number = 0
    with open_text(path, encoding) as stream:
        lines = ((n, line.lstrip("\ufeff")) for n, line in enumerate(stream, 1))
        lines = (pair for pair in lines if pair[1].strip(" \t\r\n\x1a"))
        head = list(islice(lines, 2))
        start = "".join(head[0][1][:200].split())[:2] if head else ""
        try:
            if start in ("[", "[{", "[[", "{") or (len(head) == 1 and start[0] == "["):
                yield from enumerate(_documents("".join(each for _, each in chain(head, lines))), 1)
            else:
                for number, line in chain(head, lines):
                    yield number, json.loads(line.rstrip().removesuffix(","))
        except (json.JSONDecodeError, RecursionError) as error:
            where = number or getattr(error, "lineno", 1)
            raise InputError(
                f"{path}, line {where} is not valid JSON ({getattr(error, 'msg', 'too deep')}). "
                "Give one whole object on each line."
            ) from None


def _documents(text: str) -> Iterator[Any]:
    decoder, start = json.JSONDecoder(), 0
    while start < len(text):
        if text[start].isspace():
            start += 1
        else:
            value, start = decoder.raw_decode(text, start)
            yield from value if isinstance(value, list) else [value]


def _kind(value: Any) -> pa.DataType:
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int) and abs(value) < 2**63:
        return pa.int64()
    if isinstance(value, list) and set(map(type, value)) <= _NUMBERS:
        return _VECTOR
    return pa.float64() if isinstance(value, float) else pa.large_string()


def _column(values: list[Any], kinds: set[pa.DataType]) -> pa.Array:
    values = [None if value != value else value for value in values]
    if kinds and _TEXT not in kinds:
        values = [None if value in ([], {}) else value for value in values]
    if kinds == {pa.int64(), pa.float64()}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if len(kinds) == 1 and kinds != {_TEXT}:
        return pa.array(values, *kinds)
    written = [
        v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False) for v in values
    ]
    return pa.array(written, pa.large_string())
