"""The options that every reader is given, and the batches of rows that it yields.

A batch holds some consecutive rows of a user's file as an Arrow table. It also knows where each
row stands in the file, so that an error can name the line.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.names import fits_pattern, normalise_column_name, normalise_text
from erasebench.text.wording import format_list

#: A batch holds about this many values.
BATCH_VALUES = 1_000_000
# Each row takes memory beyond its values, so a table with fewer columns counts as having this many.
_SMALLEST_WIDTH = 20
_FEWEST_BATCH_ROWS = 50


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Most fields are the flags of the same name, and None means "detect"."""

    #: The columns that the caller will ask for. They help to tell the header from a title.
    wanted: tuple[str, ...] = ()
    encoding: str | None = None
    #: The decimal mark, "." or ",".
    decimal: str | None = None
    sheet: str | None = None
    #: Whether the first line names the columns.
    header: bool | None = None
    #: The names of the columns of a file that has no header.
    names: tuple[str, ...] = ()
    separator: str | None = None
    #: For AnnData: the key of the vectors in obsm, which is the file's group of matrices.
    obsm: str | None = None
    #: The options were given for another file, so `names` and `obsm` are only hints for this one.
    from_other_file: bool = False
    #: The file is an eraser's output.
    is_erased: bool = False

    @property
    def has_stated_names(self) -> bool:
        """Whether the user gave `--names` for this very file."""
        return bool(self.names) and not self.from_other_file

    def for_second_file(self, names: Sequence[str] = ()) -> "ReadOptions":
        """Return options for a second file, such as the labels, whose layout may be different.

        The second file's header and separator are detected anew. Its columns get these `names` if
        it has no header, and has one column for each name.
        """
        return replace(self, header=None, names=tuple(names), separator=None, from_other_file=True)


@dataclass(frozen=True)
class Origin:
    """What a reader knows about the whole file that a batch comes from."""

    #: The file's name in messages.
    file: str
    #: What messages call a row of the file, such as "line" or "record".
    unit: str
    #: The number of rows in the whole file, or 0 if unknown. For a text file it is an estimate.
    n_rows: int
    #: The decimal marks that the file may be using, as far as its first rows show.
    decimal_marks: str = ".,"
    #: Whether 1.234 may mean 1234 unless the file shows its decimal mark, as in a semicolon CSV.
    may_group_with_points: bool = False
    #: The format has no types, so every value is read as text, even if it is a number.
    is_untyped: bool = False
    #: In a file with types, the columns whose type says nothing, as when they mix text and numbers.
    mixed_columns: frozenset[str] = frozenset()
    has_header: bool = True
    #: For a data frame: the columns that hold its index.
    index_columns: frozenset[str] = frozenset()
    #: For AnnData: the key in obsm that the vectors come from, and their columns' names, if any.
    obsm: str | None = None
    obsm_columns: tuple[str, ...] = ()
    #: For AnnData: the other arrays. Each name that `--keep` takes maps to the name in messages.
    unread_arrays: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Some rows of a file as a flat Arrow table, with each row's number in the file."""

    table: pa.Table
    #: Each row's number in the file, counted in `origin.unit`.
    row_numbers: Array
    origin: Origin
    #: For JSON: each row as it was written.
    records: Sequence[Any] = ()
    #: For Parquet: the rows as they were stored, before nested columns were flattened.
    nested: pa.Table | None = None

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return list(self.table.column_names)

    @property
    def n_rows(self) -> int:
        """The number of rows, which is known even if the table has no columns left."""
        return len(self.row_numbers)

    def column(self, name: str) -> pa.Array:
        """Return a column as one array, with any categories decoded to their values."""
        column = self.table[name].combine_chunks()
        if pa.types.is_dictionary(column.type):
            return column.dictionary_decode()
        return column

    def take(self, rows: Array) -> "Batch":
        """Return a batch of the rows with these indices, without `records` and `nested`."""
        table = self.table.take(rows) if self.names else self.table
        return Batch(table, self.row_numbers[rows], self.origin)

    def without(self, names: Iterable[str]) -> "Batch":
        """Return a batch that lacks these columns, and has no `records` or `nested`."""
        dropped = set(names)
        table = self.table.select([name for name in self.names if name not in dropped])
        return Batch(table, self.row_numbers, self.origin)

    def where(self, row: int, column: str) -> str:
        """Say where a value stands in the file, as in "people.csv, line 7, column 'age'"."""
        return f"{self.origin.file}, {self.origin.unit} {self.row_numbers[row]}, column {column!r}"

    def find(self, names: Iterable[str]) -> list[str]:
        """Return the file's own spelling of each name, which may differ in case or spacing.

        Raise an InputError at a name that is no column's exact name, and fits none or several.
        """
        columns = self.names
        exact_columns = set(columns)
        normalised_columns = [normalise_column_name(column) for column in columns]
        spellings = []
        for name in names:
            if name in exact_columns:
                spellings.append(name)
            elif normalised_columns.count(normalise_column_name(name)) == 1:
                spellings.append(columns[normalised_columns.index(normalise_column_name(name))])
            else:
                raise InputError(
                    f"{self.origin.file} has no column {name!r}.{_suggest_fix(name, columns)} "
                    f"Its columns are: {format_list(columns, 30)}."
                )
        return spellings

    def matching(
        self, patterns: Iterable[str], among: Sequence[str] | None = None, *, may_miss: bool = False
    ) -> list[str]:
        """Return the columns that have these names or fit these patterns, in the file's order.

        If `among` is given, those names are searched in place of the columns. A pattern that fits
        none of the names and names no column raises an InputError, unless `may_miss` is set.
        """
        names = self.names if among is None else among
        matched = set()
        for pattern in patterns:
            matches = _closest_matches(pattern, names)
            if not matches and not may_miss:
                matches = self.find([pattern])
            matched.update(matches)
        return [name for name in names if name in matched]


def _closest_matches(pattern: str, names: Sequence[str]) -> list[str]:
    """Return the names that a pattern stands for, by the strictest test that any name passes.

    The tests are equality, equality apart from case and spacing, and matching with wildcards.
    """
    if pattern in names:
        return [pattern]
    normalised = normalise_column_name(pattern)
    respelt = [name for name in names if normalise_column_name(name) == normalised]
    if respelt:
        return respelt
    return [name for name in names if fits_pattern(name, pattern)]


def _suggest_fix(name: str, columns: Sequence[str]) -> str:
    """Return a space and a sentence of advice on an unknown column name, or "" if there is none."""
    normalised_columns = [normalise_column_name(column) for column in columns]
    parts = name.split(",")
    if len(parts) > 1 and all(normalise_text(part) in normalised_columns for part in parts):
        return " Repeat the flag for each column."
    nearest = get_close_matches(normalise_column_name(name), normalised_columns, n=1, cutoff=0.5)
    if nearest:
        return f" Did you mean {columns[normalised_columns.index(nearest[0])]!r}?"
    return ""


def concatenate_batches(batches: Sequence[Batch]) -> Batch:
    """Join batches of one file into a single batch."""
    table = pa.concat_tables([batch.table for batch in batches])
    row_numbers = np.concatenate([batch.row_numbers for batch in batches])
    return Batch(table, row_numbers, batches[0].origin)


def as_column(values: Array) -> pa.Array:
    """Turn an array into an Arrow column with one value for each of its rows.

    A matrix becomes a column of lists of one size. Each further dimension adds a level of lists.
    """
    column = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def rows_per_batch(width: int) -> int:
    """Return how many rows a batch should have, if each row has `width` values."""
    return max(BATCH_VALUES // max(width, _SMALLEST_WIDTH), _FEWEST_BATCH_ROWS)
