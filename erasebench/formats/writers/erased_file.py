"""Write the file that `apply` gives: the input, with erased vectors in place of the features.

As far as the output's format allows, the file keeps the input's shape: the order of its columns,
their types, their nesting, and the form in which its vectors were written.
"""

import json
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import pyarrow as pa

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, ReadOptions, as_column
from erasebench.formats.columns.formulas import escape_formulas
from erasebench.formats.columns.values import is_text
from erasebench.formats.columns.vectors import holds_vectors, vectors_in_form_of
from erasebench.formats.nested_columns import restore_nesting
from erasebench.formats.nested_records import edit_records
from erasebench.formats.readers.anndata_files import ANNDATA_SUFFIX
from erasebench.formats.readers.dispatch import read_batches
from erasebench.formats.readers.parquet_files import HUGGING_FACE_KEY, hugging_face_features
from erasebench.formats.writers.anndata_files import write_anndata
from erasebench.formats.writers.dispatch import (
    ARRAY_SUFFIXES,
    CSV_SUFFIXES,
    JSON_LINES_SUFFIXES,
    WORD_VECTOR_SUFFIXES,
    require_output_format,
    write_records,
    write_tables,
)
from erasebench.formats.writers.number_types import cast_text_column, infer_number_types
from erasebench.log import divert_notes, log

_UNTYPED_SUFFIXES = (*CSV_SUFFIXES, *WORD_VECTOR_SUFFIXES)
_NESTED_SUFFIXES = (".parquet", *JSON_LINES_SUFFIXES)
# The key under which Spark describes the columns in a Parquet file's metadata.
_SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"


@dataclass(frozen=True, kw_only=True)
class ErasedFile:
    """An output file, and how it is to differ from the input."""

    #: The input file, and how it is read.
    source: Path
    read_options: ReadOptions
    #: The file to write, whose ending gives the format.
    out: Path
    #: The input's columns that the erased ones replace.
    replaced: Sequence[str]
    #: The other columns, and the arrays of an AnnData file, that are not written.
    left_out: Collection[str]
    #: The input's columns that hold the concept.
    concept: Collection[str]
    #: The name of the one column of erased vectors; or None, if each dimension gets a column.
    vectors: str | None
    #: The names of the dimensions' columns. Unless there is one for each, they are numbered.
    dimensions: Sequence[str] = ()

    @cached_property
    def _suffix(self) -> str:
        """The ending that names the output's format, such as ".csv"."""
        return require_output_format(self.out)

    @cached_property
    def _not_copied(self) -> set[str]:
        """The input's columns whose values must not reach the output."""
        return {*self.replaced, *self.left_out}

    def write(self, erased_batches: Iterator[tuple[Batch, Array]]) -> None:
        """Write the file, given each batch of the input together with its erased vectors."""
        first_batch, first_Z = next(erased_batches)
        self._require_free_names(first_batch, first_Z)
        if first_batch.records and self._suffix in JSON_LINES_SUFFIXES:
            all_batches = chain([(first_batch, first_Z)], erased_batches)
            write_records(self.out, self._erased_records(all_batches))
            return
        number_types = self._infer_number_types(first_batch)
        first_table = self._erased_table(first_batch, first_Z, number_types)
        header = self._needs_header(first_batch, first_table.column_names)
        later_tables = (self._erased_table(batch, Z, number_types) for batch, Z in erased_batches)
        tables = chain([first_table], later_tables)
        if self._suffix == ANNDATA_SUFFIX:
            write_anndata(self.out, tables, str(self.vectors), self.source, self.left_out)
        else:
            write_tables(self.out, tables, self.vectors, header=header)

    def _require_free_names(self, batch: Batch, Z: Array) -> None:
        """Raise an InputError if an erased column would have the name of one that is copied."""
        copied_names = set(batch.names) - self._not_copied
        clashes = copied_names.intersection(self._erased_columns(batch, Z).column_names)
        if clashes:
            raise InputError(
                f"{self.source} has a column {min(clashes)!r}, which the output needs. Rename it."
            )

    def _erased_records(self, erased_batches: Iterable[tuple[Batch, Array]]) -> Iterator[object]:
        """Yield the input's JSON records, with erased values in place of the features."""
        for batch, Z in erased_batches:
            erased = self._erased_columns(batch, Z)
            yield from edit_records(batch.records, erased.to_pylist(), self._not_copied)

    def _erased_columns(self, batch: Batch, Z: Array) -> pa.Table:
        """Return a batch's erased vectors `Z` as the column, or the columns, of the output."""
        if self.vectors is None:
            names = list(self.dimensions)
            if len(names) != Z.shape[1]:
                names = [f"erased_{index}" for index in range(Z.shape[1])]
            return pa.table([pa.array(values) for values in Z.T.copy()], names)
        if self.vectors in self.replaced and self._can_keep_form(batch, self.vectors):
            return pa.table({self.vectors: vectors_in_form_of(batch.column(self.vectors), Z)})
        return pa.table({self.vectors: as_column(Z)})

    def _can_keep_form(self, batch: Batch, name: str) -> bool:
        """Tell whether the output should hold its vectors in the form that this column has."""
        if not holds_vectors(batch, name):
            return False
        if not is_text(batch.column(name).type):
            if self._suffix in ARRAY_SUFFIXES:
                return self.source.suffix == self.out.suffix
            return self._suffix in _NESTED_SUFFIXES
        if self._suffix in _NESTED_SUFFIXES:
            # The vectors of a CSV file were text only because it can hold nothing else.
            return not batch.origin.is_untyped
        return self._suffix in (*CSV_SUFFIXES, ".xlsx")

    def _erased_table(
        self, batch: Batch, Z: Array, number_types: Mapping[str, pa.DataType]
    ) -> pa.Table:
        """Return one batch of the output: the copied columns, and the erased vectors `Z`.

        The columns in `number_types` are converted from text to those types.
        """
        erased_table = self._erased_columns(batch, Z)
        erased_columns = dict(zip(erased_table.column_names, erased_table.columns, strict=True))
        columns = {}
        for name in batch.names:
            if name in erased_columns:
                columns[name] = erased_columns[name]
            elif name in number_types:
                columns[name] = cast_text_column(batch, name, number_types[name])
            elif name not in self._not_copied:
                columns[name] = self._copy_column(batch, name)
        table = pa.table(columns | erased_columns)  # Erased columns with new names come last.

        # The fields of a CSV input are copied exactly, so a spreadsheet reads them as before.
        if self._suffix in CSV_SUFFIXES and not _is_from_csv(batch):
            return escape_formulas(table)
        if self._suffix in _NESTED_SUFFIXES and batch.nested is not None:
            table = restore_nesting(batch.nested, table, batch.names)
            metadata = _safe_metadata(batch.nested.schema, table.column_names, self.replaced)
            return table.replace_schema_metadata(metadata)
        return table

    def _copy_column(self, batch: Batch, name: str) -> pa.Array | pa.ChunkedArray:
        """Return a column for the output. Only in Parquet do categories keep their type."""
        if self._suffix == ".parquet" and not _is_declared_by_hugging_face(batch, name):
            return batch.table[name]
        return batch.column(name)

    def _infer_number_types(self, first_batch: Batch) -> dict[str, pa.DataType]:
        """Return int64 or float64 for each copied column of text that holds only numbers.

        The result is empty unless the input has no types, like CSV, and the output has them.
        """
        if not first_batch.origin.is_untyped or self._suffix in _UNTYPED_SUFFIXES:
            return {}
        if self._not_copied.issuperset(first_batch.names):
            return {}
        # This takes a pass of its own, since the last row may be the one that is no number. The
        # pass is silent, so that the user gets each note and warning only once.
        with divert_notes(), warnings.catch_warnings(action="ignore"):
            batches = read_batches(self.source, self.read_options)
            return infer_number_types(batches, self._not_copied)

    def _needs_header(self, first_batch: Batch, output_names: list[str]) -> bool:
        """Tell whether the output gets a header.

        If the input has no header, the output has none either, provided that its columns are the
        input's, with or without the concept's.
        """
        if first_batch.origin.has_header:
            return True
        names_without_concept = [name for name in first_batch.names if name not in self.concept]
        if output_names in (first_batch.names, names_without_concept):
            return False
        log.info(f"{self.out} has other columns than {self.source}, and so gets a header.")
        return True


def _is_declared_by_hugging_face(batch: Batch, name: str) -> bool:
    """Tell whether a column is in a Parquet file that Hugging Face wrote, and is not text.

    Such a file stores classes as plain integers, and declares them in its metadata. The output
    does the same, so they need no categorical type.
    """
    if batch.nested is None:
        return False
    metadata = batch.nested.schema.metadata or {}
    return HUGGING_FACE_KEY in metadata and not is_text(batch.column(name).type)


def _is_from_csv(batch: Batch) -> bool:
    """Tell whether a batch was read from a CSV or TSV file."""
    return batch.origin.is_untyped and batch.origin.unit == "line"


def _safe_metadata(
    input_schema: pa.Schema, output_names: Collection[str], replaced: Iterable[str]
) -> dict[bytes, bytes]:
    """Return what pandas, Spark and Hugging Face noted of the output's columns, such as the index.

    All other metadata of the input is dropped, since it may quote the rows or what was left out.
    """
    input_metadata = input_schema.metadata or {}
    unchanged = set(output_names) - set(replaced)
    metadata = {}
    if HUGGING_FACE_KEY in input_metadata:
        features = hugging_face_features(input_schema)
        features = {name: feature for name, feature in features.items() if name in unchanged}
        metadata[HUGGING_FACE_KEY] = json.dumps({"info": {"features": features}}).encode()
    pandas_schema = input_schema.pandas_metadata
    if pandas_schema:
        columns = [entry for entry in pandas_schema["columns"] if entry["field_name"] in unchanged]
        # An entry is a column's name, or describes a range of row numbers that no column holds.
        index_columns = [
            entry
            for entry in pandas_schema["index_columns"]
            if not isinstance(entry, str) or entry in unchanged
        ]
        pandas_schema |= {"columns": columns, "index_columns": index_columns}
        metadata[b"pandas"] = json.dumps(pandas_schema).encode()
    if _SPARK_KEY in input_metadata:
        spark_schema = json.loads(input_metadata[_SPARK_KEY])
        fields = [entry for entry in spark_schema["fields"] if entry["name"] in output_names]
        # Spark reads only the columns that its schema names, so that must be all or nothing.
        if len(fields) == len(output_names):
            metadata[_SPARK_KEY] = json.dumps(spark_schema | {"fields": fields}).encode()
    return metadata
