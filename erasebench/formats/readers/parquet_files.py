"""Read Parquet files, with nested columns flattened and declared categories kept."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from erasebench.formats.batch import Batch, Origin, ReadOptions, rows_per_batch
from erasebench.formats.nested_columns import Flattener

#: The key under which Hugging Face's `datasets` describes the columns in a file's metadata.
HUGGING_FACE_KEY = b"huggingface"


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield a Parquet file's rows in batches, each of which also keeps its nested form."""
    # Reading is buffered, so that one huge row group is not read whole.
    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        origin = Origin(str(path), "row (from 0)", file.metadata.num_rows, options.decimal or ".,")
        flattener = Flattener(str(path))
        categorical = _dictionary_columns(file) | _class_label_columns(file)
        start = 0
        for nested in _read_tables(file):
            table = flattener.flatten(nested)
            for name in categorical.intersection(table.column_names):
                index = table.column_names.index(name)
                table = table.set_column(index, name, table[name].dictionary_encode())
            yield Batch(table, np.arange(start, start + len(table)), origin, nested=nested)
            start += len(table)


def _read_tables(file: pyarrow.parquet.ParquetFile) -> Iterator[pa.Table]:
    """Yield the file's rows as they are stored. A file without rows gives one empty table."""
    if file.metadata.num_rows == 0:
        yield file.schema_arrow.empty_table()
        return
    batch_size = rows_per_batch(_values_per_row(file))
    schema = file.schema_arrow
    for record_batch in file.iter_batches(batch_size):
        yield pa.Table.from_batches([record_batch], schema)


def _values_per_row(file: pyarrow.parquet.ParquetFile) -> int:
    """Estimate the size of a row in numbers, from the bytes of the first group of rows."""
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    group = next(group for group in groups if group.num_rows)
    stored_values = sum(group.column(index).num_values for index in range(group.num_columns))
    # A vector may also be stored as one long text, which only its bytes show.
    return int(max(stored_values, group.total_byte_size // 8) // group.num_rows)


def _dictionary_columns(file: pyarrow.parquet.ParquetFile) -> set[str]:
    """Return the paths of the columns that were saved as categories.

    Parquet gives back only text as categories. The Arrow schema that the writer stored in the
    metadata also names the categories that are numbers.
    """
    encoded_schema = (file.metadata.metadata or {}).get(b"ARROW:schema")
    if encoded_schema is None:
        return set()
    fields = list(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema))))
    paths = set()
    while fields:
        field = fields.pop()
        if pa.types.is_struct(field.type):
            fields += field.flatten()
        elif pa.types.is_dictionary(field.type):
            paths.add(field.name)
    return paths


def hugging_face_features(schema: pa.Schema) -> dict[str, Any]:
    """Return Hugging Face's description of each column, or {} if it did not write the file."""
    description = json.loads((schema.metadata or {}).get(HUGGING_FACE_KEY, "{}"))
    return dict(description.get("info", {}).get("features", {}))


def _class_label_columns(file: pyarrow.parquet.ParquetFile) -> set[str]:
    """Return the columns that Hugging Face declares as classes, and stores as plain integers."""
    return {
        name
        for name, feature in hugging_face_features(file.schema_arrow).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
