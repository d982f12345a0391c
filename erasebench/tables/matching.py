"""Match the rows of a second file with those of the first."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from erasebench.contracts.arrays import Array
from erasebench.errors import InputError
from erasebench.tables.batch import Batch, folded
from erasebench.tables.features import has_id_name
from erasebench.tables.grid import UNNAMED
from erasebench.tables.numbers import is_text, texts
from erasebench.tables.word_vectors import WORDS


def matching_rows(
    first: Batch, second: Batch, taken: Collection[str], note: Callable[[str], None]
) -> Array:
    """For each row of `first`, its row in `second`, or −1: by a shared id, or else in order."""
    files = f"{first.origin.file} and {second.origin.file}"
    for ours, theirs in _shared_keys(first, second, taken):
        own, other = (
            pd.Index(texts(*each).to_pylist()) for each in ((first, ours), (second, theirs))
        )
        if own.equals(other):
            return np.arange(len(own))
        if not other.is_unique:
            raise InputError(
                f"{second.origin.file} has {other[other.duplicated()][0]!r} twice in its column "
                f"{theirs!r}, by which rows are matched. Keep one."
            )
        rows = np.asarray(other.get_indexer(own))
        if (rows < 0).all():
            raise InputError(
                f"{files} share no value of {theirs!r}, by which rows are matched. Correct it, or "
                "remove that column to match rows in order."
            )
        note(f"{files} are matched by {theirs!r}: {(rows >= 0).sum():,} of {len(rows):,} rows.")
        return rows
    if len(first.places) != len(second.places):
        raise InputError(
            f"{first.origin.file} has {len(first.places)} rows, but {second.origin.file} has "
            f"{len(second.places)}. Give the same rows in the same order, or an id column in both."
        )
    return np.arange(len(first.places))


def _shared_keys(first: Batch, second: Batch, taken: Collection[str]) -> list[tuple[str, str]]:
    free = [name for name in second.names if name not in taken]
    keys = [
        (ours, theirs)
        for ours in first.names
        if ours == WORDS or (has_id_name(ours) and not ours.startswith((UNNAMED, "__")))
        for theirs in free
        if folded(ours) == folded(theirs)
    ]
    # An id that repeats, such as a speaker's, names no row.
    keys = [pair for pair in keys if pair[0] == WORDS or _is_unique(first, pair[0])]
    if not keys and WORDS in first.names:  # The labels may call their words anything.
        words = set(texts(first, WORDS).to_pylist())
        for name in (name for name in free if is_text(second.column(name).type)):
            theirs = set(texts(second, name).to_pylist())
            if len(theirs & words) > len(second.places) / 2:
                return [(WORDS, name)]
    return keys


def _is_unique(batch: Batch, name: str) -> bool:
    return len(texts(batch, name).unique()) == len(batch.places)
