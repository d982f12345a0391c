"""What every reader is given, and what it yields."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.text.wording import listed

#: The name of the vectors in files of arrays.
VECTORS = "X"
#: About so many cells are held at a time.
BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class ReadOptions:
    #: Columns that the caller will ask for. They tell the header from a title.
    wanted: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    separator: str | None = None
    obsm: str | None = None
    #: The names are another file's, and count only where they fit.
    is_hint: bool = False
    #: The file is an eraser's output.
    is_erased: bool = False

    def like(self, names: Sequence[str] = ()) -> "ReadOptions":
        """For a second file, which may have the first one's form or another."""
        return replace(self, header=None, names=tuple(names), separator=None, is_hint=True)


@dataclass(frozen=True)
class Origin:
    file: str
    #: What `Batch.places` counts.
    unit: str
    #: Of the whole file. For text it is an estimate.
    rows: int
    #: The decimal marks that the file may be using, as far as its first rows show.
    decimals: str = ".,"
    #: Without evidence, 1.234 may be a thousand and more.
    doubts_points: bool = False
    #: Every cell is text, even if it is a number.
    is_untyped: bool = False
    #: In a file with types, the columns that mix text with numbers, and so declare neither.
    mixed: frozenset[str] = frozenset()
    has_header: bool = True
    #: Of AnnData: the vectors' key, and their columns if named.
    obsm: str | None = None
    obsm_columns: tuple[str, ...] = ()
    #: Of AnnData: its other arrays, by the name that `--keep` takes, as messages call them.
    unread: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    table: pa.Table
    #: Where each row stands in the file.
    places: Array
    origin: Origin
    #: Of JSON: each row as it was written.
    records: Sequence[Any] = ()
    #: Of Parquet: the rows as they were stored, before nested columns were opened.
    nested: pa.Table | None = None

    @property
    def names(self) -> list[str]:
        return list(self.table.column_names)

    def column(self, name: str) -> pa.Array:
        column = self.table[name].combine_chunks()
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def take(self, rows: Array) -> "Batch":
        table = self.table.take(rows) if self.names else self.table
        return Batch(table, self.places[rows], self.origin)

    def without(self, names: Iterable[str]) -> "Batch":
        gone = {*names}
        table = self.table.select([name for name in self.names if name not in gone])
        return Batch(table, self.places, self.origin)

    def where(self, row: int, column: str) -> str:
        return f"{self.origin.file}, {self.origin.unit} {self.places[row]}, column {column!r}"

    def find(self, names: Iterable[str]) -> list[str]:
        """The file's own spelling of each name."""
        columns = self.names
        exact, loose = set(columns), [_loose(column) for column in columns]
        found = []
        for name in names:
            if name not in exact and loose.count(_loose(name)) != 1:
                nearest = get_close_matches(_loose(name), loose, n=1, cutoff=0.5)
                hint = f" Did you mean {columns[loose.index(nearest[0])]!r}?" if nearest else ""
                if len(name.split(",")) > 1 and {*map(folded, name.split(","))} <= {*loose}:
                    hint = " Repeat the flag for each column."
                raise InputError(
                    f"{self.origin.file} has no column {name!r}.{hint} "
                    f"Its columns are: {listed(columns, 30)}."
                )
            found.append(name if name in exact else columns[loose.index(_loose(name))])
        return found

    def matching(
        self, patterns: Iterable[str], among: Sequence[str] | None = None, *, may_miss: bool = False
    ) -> list[str]:
        """The columns with these names, or that fit these patterns, in the file's order."""
        names, found = self.names if among is None else among, set()
        for pattern in patterns:
            exact = [name for name in names if name == pattern]
            exact = exact or [name for name in names if _loose(name) == _loose(pattern)]
            fitting = exact or [name for name in names if _fits(name, pattern)]
            found.update(fitting if fitting or may_miss else self.find([pattern]))
        return [name for name in names if name in found]


def joined(batches: Sequence[Batch]) -> Batch:
    places = np.concatenate([batch.places for batch in batches])
    return Batch(pa.concat_tables([batch.table for batch in batches]), places, batches[0].origin)


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing or Unicode form."""
    return " ".join(normalize("NFKC", text).casefold().replace("\u200b", "").split())


def _loose(name: str) -> str:
    """Equal for names that differ only as in `folded`, or as `data[0].x` and `data.0.x` do."""
    return re.sub(r"\[(\d+)\](?=\.)", r".\1", folded(name))


def _fits(name: str, pattern: str) -> bool:
    """The name of a nested column also stands for all that is within it."""
    if _loose(name).startswith(f"{_loose(pattern)}."):
        return True
    return fnmatchcase(_loose(name), _loose(pattern))


def as_column(values: Array) -> pa.Array:
    """A matrix becomes a column of vectors. Each further dimension adds a list."""
    column = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 20), 50)
