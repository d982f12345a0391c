"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from erasebench.formats.batch import Batch, Origin, Reading, batch_rows


def read_parquet(path: Path, reading: Reading) -> Iterator[Batch]:
    # Buffered, so that one huge row group is not read whole.
    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        rows, start = file.metadata.num_rows, 0
        origin = Origin(str(path), "row (from 0)", rows, reading.decimal or ".,")
        if not rows:
            yield Batch(file.schema_arrow.empty_table(), np.arange(0), origin)
        for part in file.iter_batches(batch_rows(max(file.metadata.num_columns, 500))):
            table = pa.Table.from_batches([part], file.schema_arrow)
            yield Batch(table, np.arange(start, start + len(part)), origin)
            start += len(part)
