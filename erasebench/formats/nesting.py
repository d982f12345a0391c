"""Nested Arrow columns, opened into flat ones and closed again.

Every format names a nested value by its path, as in `response.data[0].embedding`.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.errors import InputError

#: What follows the name of a list that holds one record.
ONLY_ITEM = "[0]"
SPARK_FIELDS = {"type", "size", "indices", "values"}


def is_list(kind: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def is_spark_vector(kind: pa.DataType) -> bool:
    if not pa.types.is_struct(kind) or {field.name for field in kind} != SPARK_FIELDS:
        return False
    return bool(pa.types.is_integer(kind.field("type").type))


def storage_of(column: pa.Array) -> pa.Array:
    """Return the plain values beneath an extension type."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column


class Nesting:
    """Opens the batches of one file, all in the way that its first batch suggests.

    A struct is always opened. A list of structs is opened if they hold lists, which may be
    vectors, and no row has more than one. Any other list stays one column.
    """

    def __init__(self, file: str) -> None:
        self._file = file
        self._is_open: dict[str, bool] = {}

    def opened(self, table: pa.Table) -> pa.Table:
        columns: dict[str, pa.Array] = {}
        for top, whole in zip(table.column_names, table.columns, strict=True):
            for name, column in self._leaves(top, whole.combine_chunks()):
                if name in columns:
                    raise InputError(f"{self._file} has two columns named {name!r}. Rename one.")
                columns[name] = column
        return pa.table(columns)

    def _leaves(self, name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        kind = column.type
        if pa.types.is_struct(kind) and not is_spark_vector(kind):
            for field, child in zip(kind, column.flatten(), strict=True):
                yield from self._leaves(f"{name}.{field.name}", child)
        elif is_list(kind) and pa.types.is_struct(kind.value_type) and self._opens(name, column):
            yield from self._leaves(name + ONLY_ITEM, _only_items(column))
        elif pa.types.is_string_view(kind):
            yield name, pa.array(column.to_pylist(), pa.large_string())
        elif pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
            ends = np.concatenate([[0], np.cumsum(column.value_lengths().fill_null(0))])
            yield name, pa.LargeListArray.from_arrays(ends, column.flatten())
        else:
            yield name, column

    def _opens(self, name: str, lists: pa.Array) -> bool:
        is_single = (pc.max(lists.value_lengths()).as_py() or 0) <= 1
        is_open = self._is_open.setdefault(name, is_single and _has_list(lists.type.value_type))
        if is_open and not is_single:
            raise InputError(
                f"{self._file}: {name!r} holds one record in each of the first rows, but several "
                "in a later one. Save a row for each record, as pandas' explode does."
            )
        return is_open


def closed(nested: pa.Table, flat: pa.Table, opened_names: Collection[str]) -> pa.Table:
    """Return `flat` with the nesting of the table that was opened into `opened_names`.

    A column that `flat` lacks is left out, and a new one comes last.
    """
    leaves = {name: flat[name].combine_chunks() for name in flat.column_names}
    columns = {}
    for name in nested.column_names:
        column = _closed(name, nested[name].combine_chunks(), leaves, opened_names)
        if column is not None:
            columns[name] = column
    new = {name: column for name, column in leaves.items() if name not in opened_names}
    return pa.table(columns | new)


def _closed(
    name: str, column: pa.Array, leaves: Mapping[str, pa.Array], opened_names: Collection[str]
) -> pa.Array | None:
    if name in opened_names:
        return leaves.get(name)
    # A shell that is empty but present would show which rows had what was left out.
    within = (f"{name}.", name + ONLY_ITEM)
    is_thinned = any(path.startswith(within) and path not in leaves for path in opened_names)
    if is_list(column.type):
        items = _closed(name + ONLY_ITEM, _only_items(column), leaves, opened_names)
        if items is None:
            return None
        is_filled = np.asarray(items.is_valid())
        ends = np.concatenate([[0], np.cumsum(is_filled)])
        mask = items.is_null() if is_thinned else column.is_null()
        return pa.ListArray.from_arrays(ends, items.filter(is_filled), mask=mask)
    children = {}
    for field, child in zip(column.type, column.flatten(), strict=True):
        kept = _closed(f"{name}.{field.name}", child, leaves, opened_names)
        if kept is not None:
            children[field.name] = kept
    if not children:
        return None
    mask = column.is_null()
    if is_thinned:
        mask = reduce(pc.and_, (child.is_null() for child in children.values()))
    return pa.StructArray.from_arrays([*children.values()], [*children], mask=mask)


def _has_list(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return any(_has_list(field.type) for field in kind)
    return is_list(getattr(kind, "storage_type", kind))


def _only_items(lists: pa.Array) -> pa.Array:
    """Return each list's one item, which is missing where the list is empty."""
    is_filled = np.asarray(lists.value_lengths().fill_null(0)) > 0
    return lists.flatten().take(pa.array(np.cumsum(is_filled) - 1, mask=~is_filled))
