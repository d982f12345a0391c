"""Turn columns of categories into features of 0 and 1."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.formats.batch import Batch
from erasebench.formats.columns.values import column_as_strings


def one_hot_encode(batch: Batch, categories: Mapping[str, Sequence[str]]) -> Array:
    """Return a matrix with a column of 0 and 1 for each category of each of these columns.

    `categories` has the categories by column name. A value that is not listed gets only zeros.
    """
    if not categories or batch.n_rows == 0:
        width = sum(len(of_column) for of_column in categories.values())
        return np.empty((batch.n_rows, width), np.float32)
    names_in_file = batch.find(categories.keys())  # The file may differ in case or spacing.
    indicators = []
    for name, of_column in zip(names_in_file, categories.values(), strict=True):
        codes = pd.Index(of_column).get_indexer(pd.Index(column_as_strings(batch, name)))
        indicators.append(codes[:, None] == np.arange(len(of_column)))
    return np.hstack(indicators, dtype=np.float32)
