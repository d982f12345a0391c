"""Read vectors that were erased elsewhere, and match them to the rows of the user's data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from erasebench.arrays import Array, as_matrix
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, ReadOptions
from erasebench.formats.columns.row_matching import matching_rows
from erasebench.formats.names import normalise_text
from erasebench.formats.own.arrays import in_order_of, without_columns
from erasebench.formats.own.user_data import UserData
from erasebench.formats.own.vectors import read_options, read_vectors
from erasebench.formats.readers.dispatch import read_batches
from erasebench.log import divert_notes
from erasebench.planning.file_arguments import as_data


@dataclass(frozen=True, eq=False)
class ErasedSource:
    """Where the erased form of the user's data is."""

    #: A file's path, a data frame, or a matrix of vectors.
    data: Any
    #: The key of the erased vectors in an AnnData file, if not X_erased.
    obsm: str | None = None


def erased_source(data: Any, obsm: str | None) -> ErasedSource | None:
    """Combine the values of --erased and --erased-obsm. Return None if neither was given."""
    if data is None:
        if obsm:
            raise InputError(
                "--erased-obsm names the vectors of --erased. Give that file, or --obsm."
            )
        return None
    return ErasedSource(as_data(data), obsm)


class ErasedRows(NamedTuple):
    """The erased form of each row of the user's data."""

    Z: Array
    #: The erased table's other columns, in the same order. None if only vectors were given.
    other_columns: Batch | None


def read_erased_rows(source: ErasedSource, original: Any, user_data: UserData) -> ErasedRows:
    """Return the erased form of each row of `user_data`, the user's data as read from `original`.

    Two tables are matched by a column of ids if they share one. Vectors are matched by position.
    """
    erased = in_order_of(original, source.data)
    if user_data.other_columns is None or not isinstance(erased, Path | pd.DataFrame):
        return ErasedRows(_match_by_position(erased, user_data), other_columns=None)

    assert user_data.rows is not None
    not_features = (
        *user_data.other_columns.names,
        *user_data.columns.with_a_role,
        *user_data.columns.left_out,
    )
    options = _read_options(erased, source.obsm, user_data)
    optional = {normalise_text(name) for name in not_features}
    vectors = read_vectors(erased, options, optional=optional)
    matches = matching_rows(user_data.other_columns, vectors.other_columns, taken=())[
        user_data.rows
    ]
    missing_count = (matches < 0).sum()
    if missing_count:
        raise InputError(
            f"{vectors.other_columns.origin.file} lacks {missing_count:,} of the {len(matches):,} "
            f"labelled rows of {user_data.name}. Give the erased form of each."
        )
    return ErasedRows(np.asarray(vectors.X[matches]), vectors.other_columns.take(matches))


def _match_by_position(erased: Any, user_data: UserData) -> Array:
    """Return the erased vectors of the rows that are used, given all in the original's order."""
    if isinstance(erased, pd.DataFrame):
        erased = without_columns(erased, user_data.columns.ignore)
    Z = as_matrix(erased, "erased")
    row_count = user_data.other_columns.n_rows if user_data.other_columns else len(user_data.data.X)
    if len(Z) != row_count:
        raise InputError(f"X has {row_count} rows, but erased has {len(Z)}. Give the same rows.")
    return Z if user_data.rows is None else Z[user_data.rows]


def _read_options(
    erased: Path | pd.DataFrame, obsm: str | None, user_data: UserData
) -> ReadOptions:
    """Return how to read the erased table, which may have the original's form or another."""
    names = (
        user_data.recipe.names
    )  # The original's column names if it has no header, or else empty.
    options = replace(read_options(user_data.file_format).for_second_file(names), is_erased=True)
    if obsm:
        return replace(options, obsm=obsm, from_other_file=False)
    if not names:
        return options
    # The original has no header, so `apply` wrote none. It may have left out the concept's columns.
    concept_names = {normalise_text(name) for name in user_data.columns.concept}
    remaining = tuple(name for name in names if normalise_text(name) not in concept_names)
    without_concept = replace(options, names=remaining)
    with divert_notes():  # This trial reading must log nothing.
        if next(read_batches(erased, without_concept)).names == list(remaining):
            return without_concept
    return options
