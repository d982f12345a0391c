"""Recognise columns of categories, and choose which of their values become features."""

from collections import Counter

from sklearn.preprocessing import OneHotEncoder

from erasebench.arrays import Array
from erasebench.formats.batch import Batch
from erasebench.formats.columns.declared_types import declares_categories
from erasebench.formats.columns.features import has_id_name
from erasebench.formats.columns.values import column_as_strings, holds_single_values
from erasebench.formats.columns.vectors import holds_vectors

#: Only this many of a column's commonest categories are encoded.
MOST_CATEGORIES = 100
# In a column of categories, at least this share of the rows have a category that occurs again.
_SHARE_OF_RECURRING_ROWS = 0.8
# That share must come to this many rows per category, or the table is too short to tell.
_FEWEST_ROWS_PER_CATEGORY = 1.6


def is_categorical(batch: Batch, name: str) -> bool:
    """Tell whether a column has several categories: declared ones, or values that mostly recur."""
    if not holds_single_values(batch, name) or has_id_name(name) or holds_vectors(batch, name):
        return False
    values = column_as_strings(batch, name)
    if declares_categories(batch, name):
        return len(set(values)) > 1
    counts = [count for _, count in Counter(values).most_common(MOST_CATEGORIES)]
    n_categories = len(counts)
    n_recurring_rows = sum(count for count in counts if count > 1)
    n_needed_rows = _SHARE_OF_RECURRING_ROWS * batch.n_rows
    mostly_recurs = n_recurring_rows >= n_needed_rows
    has_enough_rows = n_needed_rows >= _FEWEST_ROWS_PER_CATEGORY * n_categories
    return n_categories > 1 and mostly_recurs and has_enough_rows


def fit_categories(batch: Batch, name: str, rows: Array) -> list[str]:
    """Return a column's commonest categories in the rows with these indices, sorted by name.

    The empty value counts as a category.
    """
    # scikit-learn counts all the rare categories together as one more.
    encoder = OneHotEncoder(max_categories=MOST_CATEGORIES + 1)
    encoder.fit(column_as_strings(batch, name)[rows, None])
    [categories] = encoder.categories_
    [rare] = encoder.infrequent_categories_
    if rare is None:
        return list(categories)
    return [category for category in categories if category not in rare]
