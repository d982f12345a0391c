"""Read all vectors of a file or a data frame into memory, and keep its other columns apart."""

from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, ReadOptions, concatenate_batches
from erasebench.formats.columns.declared_types import saves_everything_as_text, without_declarations
from erasebench.formats.columns.features import choose_features, feature_matrix
from erasebench.formats.names import normalise_text
from erasebench.formats.readers.anndata_files import UNSTRUCTURED_PART
from erasebench.formats.readers.dispatch import read_batches
from erasebench.limits import MOST_ROWS, require_size
from erasebench.planning.data_source import Columns, FileFormat

if TYPE_CHECKING:
    from erasebench.formats.own.fitted_input import FittedInput

_NO_ROLES = Columns()


class FileVectors(NamedTuple):
    """The vectors of a file, and the rest of it."""

    X: Array
    #: The names of the columns that the vectors were read from.
    features: list[str]
    #: All rows of the columns that are no features.
    other_columns: Batch


def read_options(file_format: FileFormat, wanted: Sequence[str] = ()) -> ReadOptions:
    """Return a reader's options. `wanted` are columns that the caller will ask for by name."""
    return ReadOptions(
        wanted=tuple(wanted),
        encoding=file_format.encoding,
        decimal=file_format.decimal,
        sheet=file_format.sheet,
        header=file_format.header,
        names=file_format.names,
        separator=file_format.separator,
        obsm=file_format.obsm,
    )


def read_vectors(
    source: Path | pd.DataFrame,
    options: ReadOptions,
    required: Sequence[str] = (),
    optional: Collection[str] = (),
    columns: Columns = _NO_ROLES,
    fitted: "FittedInput | None" = None,
) -> FileVectors:
    """Read the whole source, and divide its columns into features and others.

    Args:
        required: names or patterns of columns that must be there, and are no features.
        optional: normalised names of columns that are no features if they are there.
        columns: what the user said of the columns. If they name a column of text to encode, no
            column is read as a feature.
        fitted: a saved eraser's features and precision, which are then not chosen anew.
    """
    batches = read_batches(source, options)
    first = next(batches)
    if not first.n_rows:
        raise InputError(f"{first.origin.file} has a header, but no rows.")
    if not columns.text and not first.origin.is_untyped and saves_everything_as_text(first):
        first = without_declarations(first)
    not_features = set(first.matching(required))
    not_features |= {name for name in first.names if normalise_text(name) in optional}
    features = []
    if fitted:
        features = fitted.features
    elif not columns.text:
        features = choose_features(
            first, not_features, columns.features, may_be_none=columns.encode_categories
        )

    file = first.origin.file
    expected_rows = first.origin.n_rows
    blocks: list[Array] = []
    other_columns = []
    row_count = 0
    for batch in chain([first], batches):
        block = feature_matrix(batch, features) if features else np.empty((batch.n_rows, 0))
        width = block.shape[1]
        if blocks and width != blocks[0].shape[1]:
            raise InputError(
                f"{batch.where(0, features[0])}: this vector has {width} values, and the "
                f"first has {blocks[0].shape[1]}. Give vectors of one width."
            )
        # The size is checked at the start, and again once the file is longer than expected.
        if not blocks or row_count + len(block) > expected_rows:
            require_size(file, max(expected_rows - row_count, len(block)), width)
        row_count += len(block)
        if row_count > MOST_ROWS:  # A compressed file does not show its size.
            require_size(file, row_count, width)
        blocks.append(block)
        other_columns.append(batch.without(features))
    X: Array = np.concatenate(blocks, dtype=fitted.dtype if fitted else _sufficient_dtype(blocks))
    return FileVectors(X, features, concatenate_batches(other_columns))


def kept_by_name(batch: Batch, patterns: Sequence[str], erased: Collection[str]) -> list[str]:
    """Return the columns, and the arrays of an AnnData file, that the patterns of --keep match.

    A column that is `erased` cannot be kept as well, and naming one is refused.
    """
    arrays = []
    if batch.origin.obsm:
        arrays = [batch.origin.obsm, *batch.origin.unread_arrays, UNSTRUCTURED_PART]
    for name in patterns:
        if name in erased and name not in arrays:
            raise InputError(
                f"{name!r} is a feature, and its erased form takes its place. Leave it out of "
                "--keep. To have both forms, copy the column under another name."
            )
    columns = [name for name in batch.names if name not in erased]
    return batch.matching(patterns, among=list(dict.fromkeys([*columns, *arrays])))


def _sufficient_dtype(blocks: list[Array]) -> type:
    """Return float32, or float64 if float32 would lose a column's variation or make rows equal."""
    if all(block.dtype == np.float32 or not block.size for block in blocks):
        return np.float32
    low = np.min([block.min(axis=0) for block in blocks], axis=0)
    high = np.max([block.max(axis=0) for block in blocks], axis=0)
    varies = high > low
    magnitude = np.maximum(-low, high)[varies]
    # float32 has about 7 digits, so a smaller range than this would keep fewer than 4 of them.
    varies_little = (high - low)[varies] < 1e-3 * magnitude
    # Beyond these bounds, sums of squares come close to float32's limits of about 1e38 and 1e-38.
    is_extreme = (magnitude > 1e15) | (magnitude < 1e-15)
    if (varies_little | is_extreme).any() or np.abs(high).max(initial=0) > 1e15:
        return np.float64
    return np.float64 if _rounding_merges_rows(blocks) else np.float32


def _rounding_merges_rows(blocks: list[Array]) -> bool:
    """Return whether some rows differ only in digits that float32 lacks.

    Whoever gets the file can read those digits, so a proof must not take such rows for equal.
    """
    rounded_count = _count_distinct_rows(blocks, np.float32)
    if rounded_count == sum(len(block) for block in blocks):
        return False
    return _count_distinct_rows(blocks, np.float64) > rounded_count


def _count_distinct_rows(blocks: list[Array], dtype: type) -> int:
    """Return the number of rows whose bits differ, once they are converted to this type."""
    return len({hash(row.tobytes()) for block in blocks for row in block.astype(dtype)})
