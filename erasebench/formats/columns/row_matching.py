"""Match the rows of a second file, such as labels or erased vectors, with those of the first.

Rows are matched by a *key*, which is a column of both files that identifies each row. Without
a key, rows are matched in order.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.features import has_id_name
from erasebench.formats.columns.formulas import unescape_formulas
from erasebench.formats.columns.values import column_as_numbers, column_as_text, is_numeric, is_text
from erasebench.formats.columns.vectors import holds_vectors
from erasebench.formats.names import UNNAMED, WORDS, normalise_text
from erasebench.log import log

# A few values may differ in how they were saved. Rows in another order differ in many more.
_TOLERATED_SHARE_OF_DIFFERENCES = 0.02


class _SharedColumn(NamedTuple):
    """A column that both files have, by its name in each of them."""

    in_first: str
    in_second: str


def matching_rows(first: Batch, second: Batch, taken: Collection[str]) -> Array:
    """Return for each row of `first` the index of its row in `second`, or −1 if it has none.

    The other columns that both files have must then agree, or an InputError is raised. The `taken`
    columns of `second`, such as the concept, are neither used as keys nor compared.
    """
    first_columns = _comparable_columns(first, taken=())
    second_columns = _comparable_columns(second, taken)
    shared = [
        _SharedColumn(name, second_columns[normalised])
        for normalised, name in first_columns.items()
        if normalised in second_columns
    ]
    key = _find_key(first, second, shared, list(second_columns.values()))
    if key is not None:
        rows = _match_by_key(first, second, key)
    else:
        only_in_second = set(second_columns.values()) - {column.in_second for column in shared}
        rows = _match_in_order(first, second, only_in_second)
    for column in shared:
        # An unnamed index may have been written anew. It is compared only if rows are matched in
        # order and both files have the same set of values in it. A difference then shows a shuffle.
        if not _is_unnamed_index(column.in_first) or (
            key is None and _has_same_values(first, second, column)
        ):
            _require_agreement(first, second, column, rows)
    return rows


def _comparable_columns(batch: Batch, taken: Collection[str]) -> dict[str, str]:
    """Return the names of the columns of plain text or numbers, keyed by their normal forms."""
    names = {}
    for name in batch.names:
        if name in taken:
            continue
        data_type = batch.column(name).type
        if (is_text(data_type) or is_numeric(data_type)) and not holds_vectors(batch, name):
            names[normalise_text(name)] = name
    return names


def _is_unnamed_index(name: str) -> bool:
    """Tell whether a column is the unnamed index that pandas saves in CSV or Parquet."""
    return name.startswith((UNNAMED, "__"))


def _texts_of(batch: Batch, name: str) -> "pd.Index[str]":
    """Return a column's values as text, without any apostrophe that was put before a formula."""
    texts: list[str] = unescape_formulas(column_as_text(batch, name)).to_pylist()
    return pd.Index(texts)


def _has_same_values(first: Batch, second: Batch, column: _SharedColumn) -> bool:
    """Tell whether a column has the same values in both files, in any order."""
    return set(_texts_of(first, column.in_first)) == set(_texts_of(second, column.in_second))


def _find_key(
    first: Batch, second: Batch, shared: Sequence[_SharedColumn], second_names: Sequence[str]
) -> _SharedColumn | None:
    """Return a column that identifies each row, if there is one. Names like `id` are tried first.

    A column whose values repeat, such as a speaker's id, is no key. The words of word vectors
    are always a key, and the second file may have them in any of the columns `second_names`.
    """
    for column in sorted(shared, key=lambda column: not has_id_name(column.in_first)):
        if _is_key(first, second, column):
            return column
    if WORDS in first.names:
        words = set(_texts_of(first, WORDS))
        for name in second_names:
            if len(words.intersection(_texts_of(second, name))) > second.n_rows / 2:
                return _SharedColumn(WORDS, name)
    return None


def _is_key(first: Batch, second: Batch, column: _SharedColumn) -> bool:
    """Tell whether rows can be matched by a column.

    The words of word vectors qualify. Any other column must be unique in the first file, and either
    be named like an id or have some value in both files.
    """
    if column.in_first == WORDS:
        return True
    values = _texts_of(first, column.in_first)
    if _is_unnamed_index(column.in_first) or not values.is_unique:
        return False
    if has_id_name(column.in_first):
        return True
    return not set(values).isdisjoint(_texts_of(second, column.in_second))


def _match_by_key(first: Batch, second: Batch, key: _SharedColumn) -> Array:
    """Return for each row of `first` the index of the row of `second` with its key, or −1."""
    files = f"{first.origin.file} and {second.origin.file}"
    first_keys = _texts_of(first, key.in_first)
    second_keys = _texts_of(second, key.in_second)
    if first_keys.equals(second_keys):
        rows = np.arange(len(first_keys))
    elif not second_keys.is_unique:
        raise InputError(
            f"{second.origin.file} has {second_keys[second_keys.duplicated()][0]!r} twice in its "
            f"column {key.in_second!r}, by which rows are matched. Keep one."
        )
    else:
        rows = np.asarray(second_keys.get_indexer(first_keys))
        if (rows < 0).all():
            raise InputError(
                f"{files} share no value of {key.in_second!r}, by which rows are matched. Correct "
                "it, or remove that column to match rows in order."
            )
    n_matched = (rows >= 0).sum()
    log.info(f"{files} are matched by {key.in_second!r}: {n_matched:,} of {len(rows):,} rows.")
    return rows


def _match_in_order(first: Batch, second: Batch, only_in_second: Collection[str]) -> Array:
    """Return the indices 0, 1, 2 and so on, which match the rows of two files by their order.

    Raise an InputError if the files differ in length, or if a column that is `only_in_second` is a
    shuffled index. Nothing then shows whether the first file was saved before or after the shuffle.
    """
    if first.n_rows != second.n_rows:
        raise InputError(
            f"{first.origin.file} has {first.n_rows} rows, but {second.origin.file} has "
            f"{second.n_rows}. Give the same rows in the same order, or an id column in both."
        )
    for name in only_in_second:
        if _is_shuffled_index(second, name):
            raise InputError(
                f"{second.origin.file} has a shuffled index, {name!r}, which {first.origin.file} "
                "lacks, so their rows cannot be matched. Save it after frame.sort_index(); or, if "
                "both files are in the same order, save it with index=False."
            )
    log.info(f"{first.origin.file} and {second.origin.file} are matched in row order.")
    return np.arange(first.n_rows)


def _is_shuffled_index(batch: Batch, name: str) -> bool:
    """Tell whether a column is named as pandas names an index, and is unique but not sorted."""
    if not (_is_unnamed_index(name) or normalise_text(name) in ("index", "level_0")):
        return False
    values = column_as_numbers(batch, name)
    return len(np.unique(values)) == len(values) and bool((np.diff(values) < 0).any())


def _require_agreement(first: Batch, second: Batch, column: _SharedColumn, rows: Array) -> None:
    """Raise an InputError if a shared column differs in more than a few of the matched rows.

    `rows` has for each row of `first` the index of its row in `second`, or −1.
    """
    first_texts = _texts_of(first, column.in_first).map(normalise_text)
    second_texts = _texts_of(second, column.in_second).map(normalise_text)[rows]
    differs = (first_texts != second_texts) & (rows >= 0)
    if differs.any():  # Compare numbers by their values, since 1 and 1.0 are the same.
        first_numbers = column_as_numbers(first, column.in_first)
        second_numbers = column_as_numbers(second, column.in_second)[rows]
        differs &= ~np.isclose(first_numbers, second_numbers, rtol=1e-6, atol=0)
    if differs.sum() > _TOLERATED_SHARE_OF_DIFFERENCES * len(rows):
        row = int(differs.argmax())
        raise InputError(
            f"{first.where(row, column.in_first)} is {first_texts[row][:40]!r}, but "
            f"{second.where(rows[row], column.in_second)} is {second_texts[row][:40]!r}. Are the "
            "rows in another order? Give both files a column named id, or remove this column from "
            "one."
        )
