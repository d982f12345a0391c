"""What a file declares a column to be. That beats any guess from its values."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from erasebench.formats.batch import Batch
from erasebench.formats.numbers import is_text, numbers, texts
from erasebench.formats.vectors import is_vector


def declares_categories(batch: Batch, name: str) -> bool:
    """As pandas' categorical type does, whatever the categories look like."""
    return bool(pa.types.is_dictionary(batch.table[name].type))


def declares_text(batch: Batch, name: str, *, may_be_measurements: bool = True) -> bool:
    """Whether the column is text by its type, and so holds names even if they are digits.

    Measurements that were saved in quotes are the exception, since decimals that hardly ever
    repeat cannot be names of classes.
    """
    if batch.origin.is_untyped or name in batch.origin.mixed:
        return False
    if not is_text(batch.table[name].type):
        return False
    return not (may_be_measurements and _holds_measurements(batch, name))


def quotes_everything(batch: Batch) -> bool:
    """Whether a table's numbers are all saved as text, so that its types say nothing."""
    types = batch.table.schema.types
    if not all(is_text(kind) or pa.types.is_null(kind) for kind in types):
        return False
    return not any(is_vector(batch, name) for name in batch.names)


def without_declarations(batch: Batch) -> Batch:
    return replace(batch, origin=replace(batch.origin, mixed=frozenset(batch.names)))


def _holds_measurements(batch: Batch, name: str) -> bool:
    written = texts(batch, name)
    filled = int(np.count_nonzero(written.to_numpy(zero_copy_only=False)))
    if len(written.unique()) <= filled / 2:
        return False
    values = numbers(batch, name)
    values = values[np.isfinite(values)]
    return len(values) > filled / 2 and bool((values % 1 != 0).any())
