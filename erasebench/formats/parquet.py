"""Parquet files."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from erasebench.formats.batch import Batch, Origin, ReadOptions, batch_rows
from erasebench.formats.nesting import Nesting

HUGGING_FACE = b"huggingface"


def read_parquet(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    # Buffered, so that one huge row group is not read whole.
    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        rows, start = file.metadata.num_rows, 0
        origin = Origin(str(path), "row (from 0)", rows, reading.decimal or ".,")
        nesting, categorical = Nesting(str(path)), _categorical_columns(file) | _class_labels(file)
        parts = file.iter_batches(batch_rows(max(file.metadata.num_columns, 500)))
        tables = (pa.Table.from_batches([part], file.schema_arrow) for part in parts)
        for nested in tables if rows else [file.schema_arrow.empty_table()]:
            table = nesting.opened(nested)
            for name in categorical.intersection(table.column_names):
                place = table.column_names.index(name)
                table = table.set_column(place, name, table[name].dictionary_encode())
            yield Batch(table, np.arange(start, start + len(table)), origin, nested=nested)
            start += len(table)


def _categorical_columns(file: pyarrow.parquet.ParquetFile) -> set[str]:
    """Parquet gives back only text as categories. The writer's own schema names the others."""
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    if stored is None:
        return set()
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    fields, names = [*schema], set()
    while fields:
        field = fields.pop()
        if pa.types.is_struct(field.type):
            fields += field.flatten()
        elif pa.types.is_dictionary(field.type):
            names.add(field.name)
    return names


def hugging_face_features(schema: pa.Schema) -> dict[str, Any]:
    """Return what Hugging Face's datasets noted of each column, if they wrote the file."""
    note = json.loads((schema.metadata or {}).get(HUGGING_FACE, "{}"))
    return dict(note.get("info", {}).get("features", {}))


def _class_labels(file: pyarrow.parquet.ParquetFile) -> set[str]:
    """Hugging Face's datasets store classes as plain integers, and declare them in a note."""
    return {
        name
        for name, feature in hugging_face_features(file.schema_arrow).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
