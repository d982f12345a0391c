"""Write tables in the format that a file's name asks for. The file appears only when whole."""

import gzip
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.formats.readers.anndata_files import ANNDATA_SUFFIX
from erasebench.formats.readers.dispatch import format_suffix
from erasebench.formats.writers.array_files import write_npy, write_npz, write_safetensors
from erasebench.formats.writers.table_files import (
    write_csv,
    write_json_lines,
    write_parquet,
    write_xlsx,
)
from erasebench.formats.writers.word_vectors import write_word_vectors

CSV_SUFFIXES = (".csv", ".tsv")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
ARRAY_SUFFIXES = (".npz", ".npy", ".safetensors")
WORD_VECTOR_SUFFIXES = (".txt", ".vec")
# These formats need the vectors in one column, and not in a column for each dimension.
_VECTOR_SUFFIXES = (*ARRAY_SUFFIXES, *WORD_VECTOR_SUFFIXES, ANNDATA_SUFFIX)
_ALL_SUFFIXES = (*CSV_SUFFIXES, ".xlsx", ".parquet", *JSON_LINES_SUFFIXES, *_VECTOR_SUFFIXES)
# Only text formats may be compressed.
_TEXT_SUFFIXES = (*CSV_SUFFIXES, *JSON_LINES_SUFFIXES, *WORD_VECTOR_SUFFIXES)


def require_output_format(path: Path) -> str:
    """Return the ending that names the format to write, such as ".csv", or raise an InputError."""
    suffix = format_suffix(path)
    allowed = _TEXT_SUFFIXES if _is_gzipped(path) else _ALL_SUFFIXES
    if suffix not in allowed:
        raise InputError(
            f"The name {path.name!r} gives no format to write. End it with one of "
            f"{', '.join(_ALL_SUFFIXES)}. Those of text may be followed by .gz."
        )
    return suffix


def needs_one_vector_column(path: Path) -> bool:
    """Tell whether this output's format takes vectors only as one column, as `.npy` does."""
    return require_output_format(path) in _VECTOR_SUFFIXES


def write_tables(
    path: Path, tables: Iterator[pa.Table], vectors: str | None, *, header: bool = True
) -> None:
    """Write tables with the same columns, one after another, in any format but AnnData.

    `vectors` names the column of vectors. `.npy` and word vectors need it, since they hold little
    else. For other formats it may be None.
    `header` says whether CSV, TSV and xlsx start with the names of the columns.
    """
    suffix = require_output_format(path)
    with _open_output(path) as stream:
        match suffix:
            case ".csv":
                write_csv(stream, tables, separator=",", header=header)
            case ".tsv":
                write_csv(stream, tables, separator="\t", header=header)
            case ".xlsx":
                write_xlsx(stream, tables, header=header)
            case ".parquet":
                write_parquet(stream, tables)
            case ".jsonl" | ".ndjson":
                for table in tables:
                    write_json_lines(stream, table.to_pylist())
            case ".npz":
                write_npz(stream, tables, path.parent)
            case ".npy":
                write_npy(stream, tables, str(vectors), path.parent)
            case ".safetensors":
                write_safetensors(stream, tables, path.parent)
            case ".txt":
                write_word_vectors(stream, tables, str(vectors), states_size=False)
            case ".vec":
                write_word_vectors(stream, tables, str(vectors), states_size=True)
            case _:
                raise ValueError(f"A {suffix} file has a writer of its own.")


def write_records(path: Path, records: Iterable[Any]) -> None:
    """Write JSON values, which may be nested in any way, as a JSON Lines file."""
    with _open_output(path) as stream:
        write_json_lines(stream, records)


def _is_gzipped(path: Path) -> bool:
    """Tell whether a file's name asks for compression."""
    return path.suffix.lower() == ".gz"


@contextmanager
def _open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open a stream whose bytes replace the file at the end, gzipped if its name ends in `.gz`."""
    with replacing(path) as stream:
        if not _is_gzipped(path):
            yield stream
            return
        # A writer may seek backwards, which a gzip stream cannot do.
        with tempfile.TemporaryFile(dir=path.parent) as uncompressed:
            yield uncompressed
            uncompressed.seek(0)
            # Without a name and a time, the same rows always give the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as compressed:
                shutil.copyfileobj(uncompressed, compressed)
