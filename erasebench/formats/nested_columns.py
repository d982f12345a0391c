"""Flatten nested Arrow columns into plain ones, and restore the nesting afterwards.

A flattened column is named by its path, as in `response.data[0].embedding`. JSON records get the
same names in `nested_records`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError

#: In a path, this follows the name of a list that holds one record.
ONLY_ITEM = "[0]"
#: The fields of the struct in which Spark stores a dense or a sparse vector.
SPARK_FIELDS = {"type", "size", "indices", "values"}
#: The values of that struct's field `type`.
SPARK_SPARSE = 0
SPARK_DENSE = 1


def is_list(data_type: pa.DataType) -> bool:
    """Tell whether an Arrow type is a list, a large list or a list of fixed size."""
    return bool(
        pa.types.is_list(data_type)
        or pa.types.is_large_list(data_type)
        or pa.types.is_fixed_size_list(data_type)
    )


def is_spark_vector(data_type: pa.DataType) -> bool:
    """Tell whether an Arrow type is the struct in which Spark stores a vector."""
    if not pa.types.is_struct(data_type):
        return False
    if {field.name for field in data_type} != SPARK_FIELDS:
        return False
    return bool(pa.types.is_integer(data_type.field("type").type))


def storage_of(column: pa.Array) -> pa.Array:
    """Return the plain values beneath an extension type, or the column itself if it has none."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def list_lengths(lists: pa.Array) -> Array:
    """Return the length of each list in a column. A missing list has the length 0."""
    return np.asarray(lists.value_lengths().fill_null(0))


def list_offsets(lengths: Array) -> Array:
    """Return the index at which each list of these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])


def resize_longest_axis(shape: Sequence[int], width: int) -> list[int]:
    """Return a vector's shape with another width: (1, 384) and the width 100 give [1, 100]."""
    new_shape = [1] * len(shape)
    new_shape[int(np.argmax(shape))] = width
    return new_shape


class Flattener:
    """Flattens the batches of one file. The first batch decides how, so that all have one schema.

    A struct is always flattened, unless it is a Spark vector. A list of structs is flattened if the
    structs hold lists, which may be vectors, and no row has more than one struct. Any other list
    stays one column.
    """

    def __init__(self, file: str) -> None:
        self._file = file
        # What the first batch decided for each list of structs, by its path.
        self._is_flattened: dict[str, bool] = {}

    def flatten(self, table: pa.Table) -> pa.Table:
        """Return a table with a column for each innermost value, named by its path."""
        columns: dict[str, pa.Array] = {}
        for name, nested_column in zip(table.column_names, table.columns, strict=True):
            for path, column in self._flatten_column(name, nested_column.combine_chunks()):
                if path in columns:
                    raise InputError(f"{self._file} has two columns named {path!r}. Rename one.")
                columns[path] = column
        return pa.table(columns)

    def _flatten_column(self, path: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        """Yield the path and values of each flat column within this one.

        Arrow's view types become ordinary ones, which all of Arrow's functions take.
        """
        data_type = column.type
        holds_structs = is_list(data_type) and pa.types.is_struct(data_type.value_type)
        if pa.types.is_struct(data_type) and not is_spark_vector(data_type):
            for field, child in zip(data_type, column.flatten(), strict=True):
                yield from self._flatten_column(f"{path}.{field.name}", child)
        elif holds_structs and self._should_flatten(path, column):
            yield from self._flatten_column(path + ONLY_ITEM, _only_items(column))
        elif pa.types.is_string_view(data_type):
            yield path, pa.array(column.to_pylist(), pa.large_string())
        elif pa.types.is_list_view(data_type) or pa.types.is_large_list_view(data_type):
            offsets = list_offsets(list_lengths(column))
            yield path, pa.LargeListArray.from_arrays(offsets, column.flatten())
        else:
            yield path, column

    def _should_flatten(self, path: str, lists: pa.Array) -> bool:
        """Tell whether to flatten a list of structs. Raise if this batch contradicts the first."""
        longest = pc.max(lists.value_lengths()).as_py() or 0
        if path not in self._is_flattened:
            self._is_flattened[path] = longest <= 1 and _contains_list(lists.type.value_type)
        if self._is_flattened[path] and longest > 1:
            raise InputError(
                f"{self._file}: {path!r} holds one record in each of the first rows, but several "
                "in a later one. Save a row for each record, as pandas' explode does."
            )
        return self._is_flattened[path]


def restore_nesting(nested: pa.Table, flat: pa.Table, paths: Collection[str]) -> pa.Table:
    """Return the columns of `flat` with the nesting of `nested`.

    `paths` names the columns that `nested` was flattened into. A path that `flat` lacks is left
    out of the result, and a column that is new in `flat` comes last.
    """
    flat_columns = {name: flat[name].combine_chunks() for name in flat.column_names}
    columns = {}
    for name in nested.column_names:
        column = _restore_column(name, nested[name].combine_chunks(), flat_columns, paths)
        if column is not None:
            columns[name] = column
    new_columns = {name: column for name, column in flat_columns.items() if name not in paths}
    return pa.table(columns | new_columns)


def _restore_column(
    path: str, original: pa.Array, flat_columns: Mapping[str, pa.Array], paths: Collection[str]
) -> pa.Array | None:
    """Rebuild the nested column `original`, which stands at `path`, from the flat columns.

    `paths` names all columns that the table was flattened into, and `flat_columns` has those that
    are kept. Return None if no part of this column is kept.
    """
    if path in paths:
        return flat_columns.get(path)
    # If a part was left out, an empty list or struct must become null. One that is empty but
    # present would show which rows had that part.
    prefixes = (f"{path}.", path + ONLY_ITEM)
    has_lost_part = any(inner.startswith(prefixes) and inner not in flat_columns for inner in paths)

    if is_list(original.type):
        items = _restore_column(path + ONLY_ITEM, _only_items(original), flat_columns, paths)
        if items is None:
            return None
        has_item = np.asarray(items.is_valid())
        is_null = items.is_null() if has_lost_part else original.is_null()
        return pa.ListArray.from_arrays(
            list_offsets(has_item), items.filter(has_item), mask=is_null
        )

    children = {}
    for field, original_child in zip(original.type, original.flatten(), strict=True):
        child = _restore_column(f"{path}.{field.name}", original_child, flat_columns, paths)
        if child is not None:
            children[field.name] = child
    if not children:
        return None
    if has_lost_part:
        is_null = reduce(pc.and_, (child.is_null() for child in children.values()))
    else:
        is_null = original.is_null()
    return pa.StructArray.from_arrays(list(children.values()), list(children), mask=is_null)


def _contains_list(data_type: pa.DataType) -> bool:
    """Tell whether a type is a list, or a struct with a list anywhere within it."""
    if pa.types.is_struct(data_type):
        return any(_contains_list(field.type) for field in data_type)
    return is_list(getattr(data_type, "storage_type", data_type))


def _only_items(lists: pa.Array) -> pa.Array:
    """Return each list's one item, which is null where the list is empty."""
    has_item = list_lengths(lists) > 0
    return lists.flatten().take(pa.array(np.cumsum(has_item) - 1, mask=~has_item))
