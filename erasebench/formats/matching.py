"""Match the rows of a second file with those of the first."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, folded
from erasebench.formats.features import has_id_name
from erasebench.formats.formulas import without_formula_guards
from erasebench.formats.header import UNNAMED
from erasebench.formats.numbers import is_numeric, is_text, numbers, texts
from erasebench.formats.vectors import is_vector
from erasebench.formats.word_vectors import WORDS
from erasebench.log import log

# A column's name in the first file, and in the second.
Pair = tuple[str, str]


def matching_rows(first: Batch, second: Batch, taken: Collection[str]) -> Array:
    """For each row of `first`, its row in `second`, or −1: by a shared key, or else in order.

    Other columns that both have, but for those `taken`, must then agree.
    """
    files = f"{first.origin.file} and {second.origin.file}"
    ours, theirs = _plain_columns(first, ()), _plain_columns(second, taken)
    shared = [(ours[key], theirs[key]) for key in ours if key in theirs]
    if key := _key(first, second, shared, [*theirs.values()]):
        rows = _rows_by_key(first, second, key, files)
        log.info(f"{files} are matched by {key[1]!r}: {(rows >= 0).sum():,} of {len(rows):,} rows.")
    elif len(first.places) == len(second.places):
        _require_no_shuffled_index(second, {*theirs.values()} - {pair[1] for pair in shared}, first)
        rows = np.arange(len(first.places))
        log.info(f"{files} are matched in row order.")
    else:
        raise InputError(
            f"{first.origin.file} has {len(first.places)} rows, but {second.origin.file} has "
            f"{len(second.places)}. Give the same rows in the same order, or an id column in both."
        )
    for pair in shared:
        # A bare index counts only if it looks shuffled; it may have been written afresh.
        if not _is_index(pair[0]) or (not key and _has_same_values(first, second, pair)):
            _require_agreement(first, second, pair, rows)
    return rows


def _plain_columns(batch: Batch, taken: Collection[str]) -> dict[str, str]:
    types = {name: batch.column(name).type for name in batch.names if name not in taken}
    plain = (name for name, kind in types.items() if is_text(kind) or is_numeric(kind))
    return {folded(name): name for name in plain if not is_vector(batch, name)}


def _is_index(name: str) -> bool:
    return name.startswith((UNNAMED, "__"))


def _require_no_shuffled_index(batch: Batch, names: Collection[str], other: Batch) -> None:
    """Both files may have been saved after a shuffle, or only this one, and nothing shows which."""
    for name in (each for each in names if _is_index(each) or folded(each) in ("index", "level_0")):
        steps = np.diff(values := numbers(batch, name))
        if len(np.unique(values)) == len(values) and (steps < 0).any():
            raise InputError(
                f"{batch.origin.file} has a shuffled index, {name!r}, which {other.origin.file} "
                "lacks, so their rows cannot be matched. Save it after frame.sort_index(); or, if "
                "both files are in the same order, save it with index=False."
            )


def _values(batch: Batch, name: str) -> Any:
    return pd.Index(without_formula_guards(texts(batch, name)).to_pylist())


def _has_same_values(first: Batch, second: Batch, pair: Pair) -> bool:
    return set(_values(first, pair[0])) == set(_values(second, pair[1]))


def _key(first: Batch, second: Batch, shared: list[Pair], free: list[str]) -> Pair | None:
    """A column that names each row. One that repeats, such as a speaker's id, does not."""
    for ours, theirs in sorted(shared, key=lambda pair: not has_id_name(pair[0])):
        own = _values(first, ours)
        is_key = has_id_name(ours) or not set(own).isdisjoint(_values(second, theirs))
        if ours == WORDS or (own.is_unique and is_key and not _is_index(ours)):
            return ours, theirs
    if WORDS in first.names:  # The labels may call their words anything.
        words = set(_values(first, WORDS))
        for name in free:
            if len(words.intersection(_values(second, name))) > len(second.places) / 2:
                return WORDS, name
    return None


def _rows_by_key(first: Batch, second: Batch, key: Pair, files: str) -> Array:
    own, other = _values(first, key[0]), _values(second, key[1])
    if own.equals(other):
        return np.arange(len(own))
    if not other.is_unique:
        raise InputError(
            f"{second.origin.file} has {other[other.duplicated()][0]!r} twice in its column "
            f"{key[1]!r}, by which rows are matched. Keep one."
        )
    rows = np.asarray(other.get_indexer(own))
    if (rows < 0).all():
        raise InputError(
            f"{files} share no value of {key[1]!r}, by which rows are matched. Correct it, or "
            "remove that column to match rows in order."
        )
    return rows


def _require_agreement(first: Batch, second: Batch, pair: Pair, rows: Array) -> None:
    own, other = _values(first, pair[0]).map(folded), _values(second, pair[1]).map(folded)[rows]
    differs = (own != other) & (rows >= 0)
    if differs.any():  # 1 and 1.0 are the same.
        differs &= ~np.isclose(numbers(first, pair[0]), numbers(second, pair[1])[rows], 1e-6, 0)
    # A few may differ in how they were saved. Rows in another order differ in many.
    if differs.sum() > 0.02 * len(rows):
        row = int(differs.argmax())
        raise InputError(
            f"{first.where(row, pair[0])} is {own[row][:40]!r}, but "
            f"{second.where(rows[row], pair[1])} is {other[row][:40]!r}. Are the rows in another "
            "order? Give both files a column named id, or remove this column from one."
        )
