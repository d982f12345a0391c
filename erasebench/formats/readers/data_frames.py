"""Convert a pandas data frame to a batch, so that it is treated like a file."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.formats.batch import Batch, Origin
from erasebench.formats.names import distinct_names
from erasebench.formats.nested_columns import Flattener


def frame_to_batch(frame: pd.DataFrame) -> Batch:
    """Return all rows of a data frame as one batch. A column of mixed types becomes text."""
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
