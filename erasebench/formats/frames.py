"""A data frame as a batch."""

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.formats.batch import Batch, Origin
from erasebench.formats.header import distinct_names


def frame_batch(frame: pd.DataFrame) -> Batch:
    columns = {}
    names = distinct_names([*map(str, frame.columns)], "The data frame")
    for name, (_, values) in zip(names, frame.items(), strict=True):
        try:
            columns[name] = pa.array(values, from_pandas=True)
        except pa.ArrowException:  # Mixed types.
            columns[name] = pa.array(values.astype(str).where(values.notna()), from_pandas=True)
    origin = Origin("the data frame", "row (from 0)", len(frame))
    return Batch(pa.table(columns), np.arange(len(frame)), origin)
