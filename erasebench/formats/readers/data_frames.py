"""Convert a pandas data frame to a batch, so that it is treated like a file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.formats.batch import Batch, Origin
from erasebench.formats.names import distinct_names
from erasebench.formats.nested_columns import Flattener


def read_frame(frame: pd.DataFrame) -> Batch:
    """Return all rows of a user's data frame as one batch, with its index as further columns.

    An index is handed on with the rows, and can give the concept away like any column. It is never
    taken for a feature unless the user names it.
    """
    batch = frame_to_batch(with_index_as_columns(frame))
    index_columns = set(index_column_names(frame)) - {str(label) for label in frame.columns}
    return replace(batch, origin=replace(batch.origin, index_columns=frozenset(index_columns)))


def index_column_names(frame: pd.DataFrame) -> list[str]:
    """Return for each level of the frame's index the name of the column that holds its values.

    That is a column of the frame, if one has the level's name and values, and otherwise a new
    name. The list is empty for an unnamed index of distinct integers, which only numbers the rows.
    """
    index = frame.index
    if index.names == [None] and pd.api.types.is_integer_dtype(index) and index.is_unique:
        return []
    columns = {
        str(label): pd.Index(values) for label, values in frame.items() if label in index.names
    }
    names: list[str] = []
    for number, level_name in enumerate(index.names):
        name = str(level_name)
        clashes = name in columns and not columns[name].equals(index.get_level_values(number))
        if level_name is None or clashes or name in names:
            name = f"__index_level_{number}__"  # As pandas calls it in a Parquet file.
        names.append(name)
    return names


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with a leading column for each level of its index that has none yet."""
    present = {str(label) for label in frame.columns}
    result = frame.copy(deep=False)
    for number, name in reversed(list(enumerate(index_column_names(frame)))):
        if name not in present:
            result.insert(0, name, frame.index.get_level_values(number))
    return result


def frame_to_batch(frame: pd.DataFrame) -> Batch:
    """Return a data frame's columns as one batch. A column of mixed types becomes text."""
    names = distinct_names([str(name) for name in frame.columns], "The data frame")
    columns = {}
    mixed_columns = set()
    for name, (_, values) in zip(names, frame.items(), strict=True):
        if values.dtype == object:
            values = values.map(_tensor_as_lists)
        try:
            columns[name] = pa.array(values, from_pandas=True)
        except pa.ArrowException:
            columns[name] = pa.array(values.astype(str).where(values.notna()), from_pandas=True)
            mixed_columns.add(name)
    origin = Origin(
        "the data frame", "row (from 0)", len(frame), mixed_columns=frozenset(mixed_columns)
    )
    table = Flattener("The data frame").flatten(pa.table(columns))
    return Batch(table, np.arange(len(frame)), origin)


def _tensor_as_lists(value: Any) -> Any:
    """Convert a torch tensor, or an array of several dimensions, to lists, which Arrow can take.

    Any other value is returned as it is.
    """
    is_torch_tensor = hasattr(value, "detach")
    if is_torch_tensor or (isinstance(value, np.ndarray) and value.ndim > 1):
        return value.tolist()
    return value
