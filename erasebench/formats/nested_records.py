"""Flatten nested JSON records, and put new values back where the old ones stood.

A nested value is named by its path, as in `response.data[0].embedding`. Arrow's columns get the
same names in `nested_columns`.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from erasebench.formats.names import VECTORS
from erasebench.formats.nested_columns import (
    ONLY_ITEM,
    SPARK_DENSE,
    SPARK_FIELDS,
    SPARK_SPARSE,
    resize_longest_axis,
)

Record = dict[str, Any]
# Stands for a value that is not to be written. None cannot do that, since it is JSON's null.
_LEFT_OUT = object()
_PATH_SEPARATOR = re.compile(r"[.[]")


def flatten_record(record: Record, whole_lists: Collection[str] = ()) -> Record:
    """Return each of a record's innermost values under its path.

    The lists whose paths are in `whole_lists` stay one value, even if they hold just one record.
    """
    flat: Record = {}
    for key, value in record.items():
        _add_flat_values(flat, key, value, whole_lists)
    return flat


def _add_flat_values(flat: Record, path: str, value: Any, whole_lists: Collection[str]) -> None:
    """Add a value to `flat` under its path. For a nested value, add each of its innermost values.

    A vector, in whatever form, counts as one value and becomes a plain list.
    """
    if _is_spark_vector(value):
        flat[path] = _spark_vector_as_list(value)
    elif isinstance(value, dict) and value:
        for key, inner in value.items():
            _add_flat_values(flat, f"{path}.{key}", inner, whole_lists)
    elif _is_list_to_flatten(value) and path not in whole_lists:
        _add_flat_values(flat, path + ONLY_ITEM, value[0], whole_lists)
    else:
        shape = _shape_of_wrapped_vector(value)
        flat[path] = value if shape is None else np.reshape(value, max(shape)).tolist()


def edit_records(
    records: Iterable[Any], replacements: Iterable[Record], removed_paths: Collection[str]
) -> Iterator[Any]:
    """Yield each record with new values in place of the old, and without the removed paths.

    `replacements` has each record's new values by their paths. A new value whose path the record
    lacks comes last. Every nested path that is replaced must also be among `removed_paths`, since
    only the objects and lists around those are searched.
    """
    editor = _RecordEditor(removed_paths)
    for record, new_values in zip(records, replacements, strict=True):
        if isinstance(record, dict):
            yield editor.edit(record, new_values)
        else:  # The line held a bare vector.
            yield new_values.get(VECTORS, new_values)


class _RecordEditor:
    """Copies nested records, with some values replaced and others removed by their paths."""

    def __init__(self, removed_paths: Collection[str]) -> None:
        self._removed_paths = removed_paths
        # The objects and lists around a removed value, such as `a` and `a.b` for `a.b[0]`.
        self._parent_paths = {
            path[: separator.start()]
            for path in removed_paths
            for separator in _PATH_SEPARATOR.finditer(path)
        }
        # The new values that have not yet been put into the record that is being edited.
        self._pending: Record = {}

    def edit(self, record: Record, new_values: Record) -> Record:
        """Return a copy of the record with the new values, which are given by their paths."""
        self._pending = dict(new_values)
        edited = self._edit_object("", record)
        return edited | self._pending

    def _edit_object(self, prefix: str, json_object: Record) -> Record:
        """Edit each value of an object whose paths start with `prefix`."""
        edited = {}
        for key, value in json_object.items():
            new_value = self._edit_value(prefix + key, value)
            if new_value is not _LEFT_OUT:
                edited[key] = new_value
        return edited

    def _edit_value(self, path: str, value: Any) -> Any:
        """Return what is to stand at this path, or `_LEFT_OUT` if nothing is."""
        if path in self._pending:
            return _in_same_form(self._pending.pop(path), original=value)
        if path not in self._parent_paths:
            return _LEFT_OUT if path in self._removed_paths else value
        if _is_list_to_flatten(value):
            item = self._edit_value(path + ONLY_ITEM, value[0])
            return _LEFT_OUT if item is _LEFT_OUT else [item]
        if isinstance(value, dict):
            edited = self._edit_object(f"{path}.", value)
            # An empty object would show which rows had the value that was removed.
            is_empty = all(inner is None for inner in edited.values())
            return _LEFT_OUT if is_empty else edited
        if value is None or path in self._removed_paths:
            return _LEFT_OUT
        return value


def _in_same_form(new_value: Any, original: Any) -> Any:
    """Wrap a new vector as the original was: as a Spark vector, or within further lists.

    A new value that is no vector is returned as it is.
    """
    if not isinstance(new_value, list):
        return new_value
    if _is_spark_vector(original):
        return {"type": SPARK_DENSE, "values": new_value}
    shape = _shape_of_wrapped_vector(original)
    if shape is None:
        return new_value
    return np.reshape(new_value, resize_longest_axis(shape, len(new_value))).tolist()


def _is_list_to_flatten(value: Any) -> bool:
    """Tell whether a value is a list of one record that holds a list, which may be a vector."""
    return isinstance(value, list) and len(value) == 1 and _is_record_with_list(value[0])


def _is_record_with_list(value: Any) -> bool:
    """Tell whether a value is a record with a list anywhere within it."""
    if not isinstance(value, dict):
        return False
    return any(isinstance(inner, list) or _is_record_with_list(inner) for inner in value.values())


def _shape_of_wrapped_vector(value: Any) -> tuple[int, ...] | None:
    """Return the shape of a vector within further lists, such as (1, 384), or else None."""
    if not (isinstance(value, list) and value and isinstance(value[0], list)):
        return None
    try:
        array = np.array(value)
    except ValueError:  # The inner lists differ in length.
        return None
    is_vector = array.dtype.kind in "iuf" and 0 < array.size == max(array.shape)
    return array.shape if is_vector else None


def _is_spark_vector(value: Any) -> bool:
    """Tell whether a JSON value is a dense or a sparse vector as Spark writes it."""
    if not (isinstance(value, dict) and value.keys() <= SPARK_FIELDS):
        return False
    if value.get("type") == SPARK_SPARSE:
        return value.keys() == SPARK_FIELDS
    return value.get("type") == SPARK_DENSE and isinstance(value.get("values"), list)


def _spark_vector_as_list(vector: Record) -> list[Any]:
    """Return all values of a Spark vector, including the zeros that a sparse one leaves out."""
    if vector["type"] == SPARK_DENSE:
        return list(vector["values"])
    values_by_index = dict(zip(vector["indices"], vector["values"], strict=True))
    return [values_by_index.get(index, 0.0) for index in range(vector["size"])]
