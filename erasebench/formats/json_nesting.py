"""Nested JSON records, opened into flat ones and edited in place. Names are as in `nesting`."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from erasebench.formats.batch import VECTORS
from erasebench.formats.nesting import ONLY_ITEM, SPARK_FIELDS

Record = dict[str, Any]
_LEFT_OUT = object()
_JOINT = re.compile(r"[.[]")


def flat_items(record: Record, closed: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each value under its path. Lists whose paths are `closed` are not looked into."""
    for key, value in record.items():
        yield from _flat_items(key, value, closed)


def _flat_items(name: str, value: Any, closed: Collection[str]) -> Iterator[tuple[str, Any]]:
    if _is_spark_vector(value):
        yield name, _dense(value)
    elif isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _flat_items(f"{name}.{key}", inner, closed)
    elif _holds_one_record(value) and name not in closed:
        yield from _flat_items(name + ONLY_ITEM, value[0], closed)
    elif (shape := _padded_shape(value)) is not None:
        yield name, np.reshape(value, max(shape)).tolist()
    else:
        yield name, value


def edited_records(
    records: Iterable[Record], new: Iterable[Record], removed: Collection[str]
) -> Iterator[Record]:
    """Yield each record with its `new` values in place of its own, and without the `removed` ones.

    A new value whose path the record lacks comes last.
    """
    unplaced: Record = {}
    thinned = {path[: joint.start()] for path in removed for joint in _JOINT.finditer(path)}

    def edited(name: str, value: Any) -> Any:
        if name in unplaced:
            return _in_form_of(value, unplaced.pop(name))
        if name not in thinned:
            return _LEFT_OUT if name in removed else value
        if _holds_one_record(value):
            item = edited(name + ONLY_ITEM, value[0])
            return item if item is _LEFT_OUT else [item]
        if not isinstance(value, dict):
            return _LEFT_OUT if name in removed or value is None else value
        inner = edited_within(f"{name}.", value)
        # An empty shell would show which rows had what was removed.
        return _LEFT_OUT if all(part is None for part in inner.values()) else inner

    def edited_within(prefix: str, inner: Record) -> Record:
        pairs = ((key, edited(prefix + key, value)) for key, value in inner.items())
        return {key: value for key, value in pairs if value is not _LEFT_OUT}

    for record, values in zip(records, new, strict=True):
        unplaced = dict(values)
        if isinstance(record, dict):
            yield edited_within("", record) | unplaced
        else:  # A bare vector.
            yield values.get(VECTORS, values)


def _in_form_of(written: Any, new: Any) -> Any:
    if not isinstance(new, list):
        return new
    if _is_spark_vector(written):
        return {"type": 1, "values": new}
    if (shape := _padded_shape(written)) is None:
        return new
    new_shape = [1] * len(shape)
    new_shape[int(np.argmax(shape))] = len(new)
    return np.reshape(new, new_shape).tolist()


def _holds_one_record(value: Any) -> bool:
    """Such a list is opened only if the record holds a list, which may be a vector."""
    return isinstance(value, list) and len(value) == 1 and _is_record_with_list(value[0])


def _is_record_with_list(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return any(isinstance(inner, list) or _is_record_with_list(inner) for inner in value.values())


def _padded_shape(value: Any) -> tuple[int, ...] | None:
    """Return the shape of a vector within further lists, such as (1, 384); or else None."""
    if not (isinstance(value, list) and value and isinstance(value[0], list)):
        return None
    try:
        array = np.array(value)
    except ValueError:  # The inner lists differ in length.
        return None
    is_vector = array.dtype.kind in "iuf" and 0 < array.size == max(array.shape)
    return array.shape if is_vector else None


def _is_spark_vector(value: Any) -> bool:
    if not (isinstance(value, dict) and value.keys() <= SPARK_FIELDS):
        return False
    if value.get("type") == 0:
        return value.keys() == SPARK_FIELDS
    return value.get("type") == 1 and isinstance(value.get("values"), list)


def _dense(vector: Record) -> list[Any]:
    if vector["type"] == 1:
        return list(vector["values"])
    filled = dict(zip(vector["indices"], vector["values"], strict=True))
    return [filled.get(place, 0.0) for place in range(vector["size"])]
