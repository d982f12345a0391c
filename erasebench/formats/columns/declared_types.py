"""Find out what a file declares a column to be, which beats any guess from its values.

Parquet, JSON, AnnData, `.npz` files and data frames have types. CSV files and sheets have none.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from erasebench.formats.batch import Batch
from erasebench.formats.columns.values import column_as_numbers, column_as_text, is_text
from erasebench.formats.columns.vectors import holds_vectors


def declares_categories(batch: Batch, name: str) -> bool:
    """Tell whether a column has a categorical type, such as pandas' `category`."""
    return bool(pa.types.is_dictionary(batch.table[name].type))


def declares_text(batch: Batch, name: str, *, may_be_measurements: bool = True) -> bool:
    """Tell whether a column has a text type, so that even digits in it are no quantity.

    With `may_be_measurements`, return False for a column of decimals that were saved in quotes and
    mostly differ from each other. Such values cannot be the names of classes.
    """
    if batch.origin.is_untyped or name in batch.origin.mixed_columns:
        return False
    if not is_text(batch.table[name].type):
        return False
    is_quoted_quantity = may_be_measurements and _holds_measurements(batch, name)
    return not is_quoted_quantity


def saves_everything_as_text(batch: Batch) -> bool:
    """Tell whether all columns are text and none holds vectors, so that the types say nothing."""
    for data_type in batch.table.schema.types:
        if not (is_text(data_type) or pa.types.is_null(data_type)):
            return False
    return not any(holds_vectors(batch, name) for name in batch.names)


def without_declarations(batch: Batch) -> Batch:
    """Return the batch with no column declared as text, so that each is judged by its values."""
    # `declares_text` ignores the type of a column that is marked as mixed, so all get that mark.
    origin = replace(batch.origin, mixed_columns=frozenset(batch.names))
    return replace(batch, origin=origin)


def _holds_measurements(batch: Batch, name: str) -> bool:
    """Tell whether a column's texts mostly differ, and are mostly numbers, some with decimals."""
    texts = column_as_text(batch, name)
    n_filled = int(np.count_nonzero(texts.to_numpy(zero_copy_only=False)))
    if len(texts.unique()) <= n_filled / 2:
        return False
    values = column_as_numbers(batch, name)
    values = values[np.isfinite(values)]
    return len(values) > n_filled / 2 and bool((values % 1 != 0).any())
