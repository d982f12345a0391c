"""Write batches in the format that a file's name asks for. The file is whole or absent."""

import csv
import gzip
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.formats.annotated import SUFFIX as ANNOTATED
from erasebench.formats.array_writing import Tables, write_npy, write_npz, write_safetensors
from erasebench.formats.header import UNNAMED
from erasebench.formats.nesting import storage_of
from erasebench.formats.numbers import floats, is_numeric, is_text
from erasebench.formats.word_vectors import WORDS
from erasebench.formats.workbook import import_openpyxl
from erasebench.log import warn
from erasebench.text.wording import listed

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
# For word2vec's first line, which is filled in last.
_SIZE_ROOM = 20


def write_tables(path: Path, tables: Tables, vectors: str | None, *, header: bool = True) -> None:
    """`vectors` names the column that a format with room for nothing else keeps."""
    suffix = require_writer(path)
    with _opened(path) as stream:
        if suffix in _OF_VECTORS:
            _OF_VECTORS[suffix](stream, tables, str(vectors), path.parent)
        elif suffix in _WITH_HEADER:
            _WITH_HEADER[suffix](stream, tables, header)
        else:
            _OF_TABLES[suffix](stream, tables)


def write_records(path: Path, records: Iterable[Any]) -> None:
    with _opened(path) as stream:
        stream.writelines(f"{_json(record)}\n".encode() for record in records)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path) as stream:
        if path.suffix.lower() != ".gz":
            yield stream
            return
        with tempfile.TemporaryFile(dir=path.parent) as plain:  # A writer may go back in it.
            yield plain
            plain.seek(0)
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                shutil.copyfileobj(plain, packed)


def require_writer(path: Path) -> str:
    """The ending that names its format."""
    suffix, known = (
        Path(path.name.lower().removesuffix(".gz")).suffix,
        [*_WITH_HEADER, *_OF_TABLES, *_OF_VECTORS, ANNOTATED],
    )
    if suffix not in (_TEXT if path.suffix.lower() == ".gz" else known):
        raise InputError(
            f"The name {path.name!r} gives no format to write. End it with one of "
            f"{', '.join(known)}. Those of text may be followed by .gz."
        )
    return suffix


def needs_one_vector_column(path: Path) -> bool:
    return require_writer(path) in (*_OF_VECTORS, ANNOTATED)


def _flat(table: pa.Table) -> dict[str, pa.Array]:
    """A column for each item of a vector."""
    columns: dict[str, pa.Array] = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        column = storage_of(column)
        is_fixed = pa.types.is_fixed_size_list(column.type)
        if is_fixed and is_numeric(column.type.value_type) and not column.null_count:
            matrix = floats(column.flatten()).reshape(len(column), column.type.list_size)
            columns |= {f"{name}_{i}": pa.array(each) for i, each in enumerate(matrix.T.copy())}
        elif pa.types.is_nested(column.type):
            columns[name] = pa.array([_json(each) for each in column.to_pylist()], pa.string())
        else:
            columns[name] = column
    return columns


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _delimited(separator: str) -> Callable[[IO[bytes], Tables, bool], None]:
    def write(stream: IO[bytes], tables: Tables, header: bool) -> None:
        for index, columns in enumerate(map(_flat, tables)):
            text = io.StringIO()
            writer = csv.writer(text, delimiter=separator, lineterminator="\n")
            if header and not index:
                writer.writerow("" if name == f"{UNNAMED}0" else name for name in columns)
            # Arrow writes the shortest text that gives a float32 back.
            cells = (each.cast(pa.large_string()).to_pylist() for each in columns.values())
            writer.writerows(zip(*cells, strict=True))
            stream.write(text.getvalue().encode())

    return write


def _write_json_lines(stream: IO[bytes], tables: Tables) -> None:
    for table in tables:
        stream.writelines(f"{_json(record)}\n".encode() for record in table.to_pylist())


def _write_parquet(stream: IO[bytes], tables: Tables) -> None:
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_workbook(stream: IO[bytes], tables: Tables, header: bool) -> None:
    openpyxl = import_openpyxl()
    book = openpyxl.Workbook(write_only=True)
    sheet, rows = book.create_sheet(), 1

    def cell(value: Any) -> Any:
        if isinstance(value, float | None) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
        if len(text) > _SHEET_CHARACTERS:
            raise InputError(
                f"A sheet's cell holds {_SHEET_CHARACTERS:,} characters, and one of the output "
                f"has {len(text):,}. Write Parquet or CSV."
            )
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        made.data_type = "s"  # Never a formula.
        return made

    try:
        for index, columns in enumerate(map(_flat, tables)):
            records = list(zip(*(each.to_pylist() for each in columns.values()), strict=True))
            rows += len(records)
            if rows > _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and the "
                    "output has more. Write Parquet or CSV."
                )
            for record in records if index or not header else [tuple(columns), *records]:
                sheet.append([cell(value) for value in record])
    finally:
        book.save(stream)  # Also after a fault, since only this closes its temporary file.


def _word_vectors(*, states_size: bool) -> Callable[[IO[bytes], Tables, str, Path], None]:
    """GloVe's form, or word2vec's. The words are the first column of text that names each row."""

    def write(stream: IO[bytes], tables: Tables, vectors: str, _: Path) -> None:
        first, rows = next(tables), 0
        names = [field.name for field in first.schema if is_text(field.type)]
        words = [n for n in names if n == WORDS or len(first[n].unique()) == len(first)][:1]
        if lost := [name for name in first.column_names if name not in (*words, vectors)]:
            warn(f"The format has no room for the columns {listed(lost)}. Rows keep their order.")
        width, has_size = first[vectors].type.list_size, states_size and bool(words)
        stream.write(b" " * _SIZE_ROOM + b"\n" if has_size else b"")
        for table in chain([first], tables):
            numbers = table[vectors].combine_chunks().flatten().cast(pa.string())
            cells = np.array(numbers.to_pylist(), object).reshape(len(table), width)
            for name in words:
                texts = [" ".join(str(each).splitlines()) for each in table[name].to_pylist()]
                cells = np.column_stack([np.array(texts, object), cells])
            stream.writelines(f"{' '.join(row)}\n".encode() for row in cells)
            rows += len(table)
        if has_size:
            stream.seek(0)
            stream.write(f"{rows} {width}".encode())

    return write


JSON_LINES = (".jsonl", ".ndjson")
_TEXT = (".csv", ".tsv", *JSON_LINES, ".txt", ".vec")
_WITH_HEADER = {".csv": _delimited(","), ".tsv": _delimited("\t"), ".xlsx": _write_workbook}
_OF_TABLES = {
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
_OF_VECTORS = {
    ".npz": write_npz,
    ".npy": write_npy,
    ".safetensors": write_safetensors,
    ".txt": _word_vectors(states_size=False),
    ".vec": _word_vectors(states_size=True),
}
