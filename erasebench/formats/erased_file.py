"""The erased file: the input in its own shape, with erased vectors in place of the features."""

import json
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, starmap
from pathlib import Path

import pyarrow as pa

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats import annotated
from erasebench.formats.annotated_writing import write_annotated
from erasebench.formats.batch import Batch, ReadOptions, as_column
from erasebench.formats.formulas import with_formula_guards
from erasebench.formats.json_nesting import edited_records
from erasebench.formats.nesting import closed
from erasebench.formats.numbers import is_text
from erasebench.formats.parquet import HUGGING_FACE, hugging_face_features
from erasebench.formats.reading import read_batches
from erasebench.formats.retyping import number_types, typed
from erasebench.formats.vectors import in_form_of, is_vector
from erasebench.formats.writing import JSON_LINES, require_writer, write_records, write_tables
from erasebench.log import diverted, log

_DELIMITED = (".csv", ".tsv")
_UNTYPED = (*_DELIMITED, ".txt", ".vec")
_NESTED = (".parquet", *JSON_LINES)
_ARRAYS = (".npy", ".npz", ".safetensors")
_SPARK = b"org.apache.spark.sql.parquet.row.metadata"


@dataclass(frozen=True, kw_only=True)
class ErasedFile:
    source: Path
    reading: ReadOptions
    out: Path
    #: The input's columns that the erased ones take the place of.
    replaced: Sequence[str]
    #: The columns, and the arrays of an AnnData file, that are not written.
    left_out: Collection[str]
    #: The concept's own columns.
    concept: Collection[str]
    #: The one column of erased vectors; or None, if each dimension has a column.
    vectors: str | None
    #: The names of those columns. If there are none, they are numbered.
    dimensions: Sequence[str] = ()

    @cached_property
    def _suffix(self) -> str:
        return require_writer(self.out)

    @cached_property
    def _gone(self) -> set[str]:
        return {*self.replaced, *self.left_out}

    def write(self, erased: Iterator[tuple[Batch, Array]]) -> None:
        """Write each batch of the input with its erased vectors."""
        first, Z = next(erased)
        new_names = self._erased_columns(first, Z).column_names
        if clash := ({*new_names} & {*first.names}) - self._gone:
            raise InputError(
                f"{self.source} has a column {min(clash)!r}, which the output needs. Rename it."
            )
        if first.records and self._suffix in JSON_LINES:
            records = starmap(self._records, chain([(first, Z)], erased))
            write_records(self.out, chain.from_iterable(records))
            return
        types = self._number_types(first)
        head = self._table(first, Z, types)
        header = self._needs_header(first, head.column_names)
        tables = chain([head], (self._table(batch, Z, types) for batch, Z in erased))
        if self._suffix == annotated.SUFFIX:
            write_annotated(self.out, tables, str(self.vectors), self.source, self.left_out)
        else:
            write_tables(self.out, tables, self.vectors, header=header)

    def _records(self, batch: Batch, Z: Array) -> Iterator[object]:
        new = self._erased_columns(batch, Z).to_pylist()
        return edited_records(batch.records, new, self._gone)

    def _erased_columns(self, batch: Batch, Z: Array) -> pa.Table:
        if self.vectors is None:
            names = self.dimensions
            if len(names) != Z.shape[1]:
                names = [f"erased_{place}" for place in range(Z.shape[1])]
            return pa.table([*map(pa.array, Z.T.copy())], [*names])
        if self.vectors in self.replaced and self._has_room_for_form(batch, self.vectors):
            return pa.table({self.vectors: in_form_of(batch.column(self.vectors), Z)})
        return pa.table({self.vectors: as_column(Z)})

    def _has_room_for_form(self, batch: Batch, name: str) -> bool:
        """Whether the output's format can hold vectors as the input's column does."""
        if not is_vector(batch, name):
            return False
        if not is_text(batch.column(name).type):
            is_same_format = self.source.suffix == self.out.suffix
            return self._suffix in _NESTED or (self._suffix in _ARRAYS and is_same_format)
        if self._suffix in _NESTED:  # A CSV file could hold its vectors only as text.
            return not batch.origin.is_untyped
        return self._suffix in (*_DELIMITED, ".xlsx")

    def _table(self, batch: Batch, Z: Array, types: dict[str, pa.DataType]) -> pa.Table:
        new, gone = self._erased_columns(batch, Z), self._gone
        erased = dict(zip(new.column_names, new.columns, strict=True))
        columns = {}
        for name in batch.names:
            if name in erased:
                columns[name] = erased[name]
            elif name in types:
                columns[name] = typed(batch, name, types[name])
            elif name not in gone:
                keeps_categories = self._suffix == ".parquet" and not _are_plain_codes(batch, name)
                columns[name] = batch.table[name] if keeps_categories else batch.column(name)
        table = pa.table(columns | erased)
        if self._suffix in _DELIMITED and not _is_delimited(batch):
            return with_formula_guards(table)
        if self._suffix in _NESTED and batch.nested is not None:
            table = closed(batch.nested, table, batch.names)
            notes = _notes_on(table.column_names, batch.nested.schema, changed=self.replaced)
            return table.replace_schema_metadata(notes)
        return table

    def _number_types(self, first: Batch) -> dict[str, pa.DataType]:
        """Return the types of the copied columns that a file without types holds numbers in."""
        if not first.origin.is_untyped or self._suffix in _UNTYPED or self._gone >= {*first.names}:
            return {}
        # A pass of its own, since the last row may be the one that is no number.
        with diverted(), warnings.catch_warnings(action="ignore"):
            return number_types(read_batches(self.source, self.reading), self._gone)

    def _needs_header(self, first: Batch, names: list[str]) -> bool:
        """A file without one gets none, unless more has changed than that the concept is gone."""
        if first.origin.has_header:
            return True
        if names in (first.names, [name for name in first.names if name not in self.concept]):
            return False
        log.info(f"{self.out} has other columns than {self.source}, and so gets a header.")
        return True


def _are_plain_codes(batch: Batch, name: str) -> bool:
    """Whether only a note declares these categories. Then the note is handed on, and not a type."""
    notes = batch.nested.schema.metadata if batch.nested is not None else None
    return HUGGING_FACE in (notes or {}) and not is_text(batch.column(name).type)


def _is_delimited(batch: Batch) -> bool:
    """Its cells are copied exactly, so that they mean to a spreadsheet what they did before."""
    return batch.origin.is_untyped and batch.origin.unit == "line"


def _notes_on(
    names: Collection[str], schema: pa.Schema, changed: Iterable[str]
) -> dict[bytes, bytes]:
    """Return what pandas, Spark and Hugging Face noted of these columns, such as the index.

    Other notes are dropped, since they may quote the rows or what was left out.
    """
    notes, stored = {}, schema.metadata or {}
    unchanged = {*names} - {*changed}
    if HUGGING_FACE in stored:
        features = hugging_face_features(schema)
        features = {name: features[name] for name in features if name in unchanged}
        notes[HUGGING_FACE] = json.dumps({"info": {"features": features}}).encode()
    if of_pandas := schema.pandas_metadata:
        columns = [entry for entry in of_pandas["columns"] if entry["field_name"] in unchanged]
        notes[b"pandas"] = json.dumps(of_pandas | {"columns": columns}).encode()
    if _SPARK in stored:
        of_spark = json.loads(stored[_SPARK])
        fields = [entry for entry in of_spark["fields"] if entry["name"] in names]
        if len(fields) == len(names):
            notes[_SPARK] = json.dumps(of_spark | {"fields": fields}).encode()
    return notes
