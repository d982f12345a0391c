"""JSON Lines, and a JSON list of objects."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import VECTORS, Batch, Origin, Reading, batch_rows
from erasebench.text.decoding import encoding_of, open_text

Record = dict[str, Any]
_NUMBERS = {int, float, bool, type(None)}
_VECTOR = pa.large_list(pa.float64())


def read_json_lines(path: Path, reading: Reading) -> Iterator[Batch]:
    encoding = encoding_of(path, reading.encoding)
    # A first pass, since a key may first appear, or change its type, on the last line.
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    count = width = 0
    for _, record, _ in _records(path, encoding):
        count += 1
        width = max(width, sum(len(v) if isinstance(v, list) else 1 for v in record.values()))
        for key, value in record.items():
            kinds[key].update([] if value is None else [_kind(value)])
    if not kinds:
        raise InputError(f"{path} is empty. Give a file with one JSON object on each line.")
    origin = Origin(str(path), "record", count, reading.decimal or ".,")
    records = _records(path, encoding)
    while chunk := list(islice(records, batch_rows(width))):
        numbers, flat, written = zip(*chunk, strict=True)
        columns = {key: _column([each.get(key) for each in flat], kinds[key]) for key in kinds}
        yield Batch(pa.table(columns), np.array(numbers), origin, written)


def edited(batch: Batch, removed: Collection[str], new: pa.Table) -> list[Any]:
    """Its records as they were written, but for these columns. A nested key is `outer.inner`."""

    def within(record: Record, values: Record, prefix: str = "") -> Record:
        kept = {}
        for key, value in record.items():
            if (name := prefix + key) in values:
                kept[key] = values.pop(name)
            elif isinstance(value, dict):
                kept[key] = within(value, values, f"{name}.")
            elif name not in removed:
                kept[key] = value
        return kept

    return [
        within(record, values) | values if isinstance(record, dict) else values.get(VECTORS, values)
        for record, values in zip(batch.records, new.to_pylist(), strict=True)
    ]


def _records(path: Path, encoding: str) -> Iterator[tuple[int, Record, Any]]:
    for number, value in _values(path, encoding):
        if isinstance(value, dict) and _is_by_column(value):
            raise InputError(f"{path} is stored by column. Save it with orient='records'.")
        yield number, dict(_flat(value)) if isinstance(value, dict) else {VECTORS: value}, value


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


def _flat(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _kind(value: Any) -> pa.DataType:
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int) and abs(value) < 2**63:
        return pa.int64()
    if isinstance(value, list) and set(map(type, value)) <= _NUMBERS:
        return _VECTOR
    return pa.float64() if isinstance(value, float) else pa.large_string()


def _column(values: list[Any], kinds: set[pa.DataType]) -> pa.Array:
    if kinds == {pa.int64(), pa.float64()}:
        return pa.array([None if each is None else float(each) for each in values], pa.float64())
    if len(kinds) == 1 and kinds != {pa.large_string()}:
        return pa.array(values, *kinds)
    # Python writes a missing value among texts as NaN.
    values = [None if each != each else each for each in values]
    written = [
        v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False) for v in values
    ]
    return pa.array(written, pa.large_string())
