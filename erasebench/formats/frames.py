"""A data frame as a batch."""

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.formats.batch import Batch, Origin
from erasebench.formats.header import distinct_names
from erasebench.formats.nesting import Nesting


def frame_batch(frame: pd.DataFrame) -> Batch:
    columns, mixed = {}, set()
    names = distinct_names([*map(str, frame.columns)], "The data frame")
    for name, (_, values) in zip(names, frame.items(), strict=True):
        if values.dtype == object:
            values = values.map(_as_lists)
        try:
            columns[name] = pa.array(values, from_pandas=True)
        except pa.ArrowException:
            columns[name] = pa.array(values.astype(str).where(values.notna()), from_pandas=True)
            mixed.add(name)
    origin = Origin("the data frame", "row (from 0)", len(frame), mixed=frozenset(mixed))
    table = Nesting("The data frame").opened(pa.table(columns))
    return Batch(table, np.arange(len(frame)), origin)


def _as_lists(cell: object) -> object:
    """Arrow takes neither tensors, nor arrays of several dimensions, such as (1, 384)."""
    is_tensor = hasattr(cell, "detach")
    if is_tensor or (isinstance(cell, np.ndarray) and cell.ndim > 1):
        return cell.tolist()  # type: ignore[attr-defined]
    return cell
