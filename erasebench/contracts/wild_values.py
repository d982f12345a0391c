"""Find wild values, such as 9999 for "missing", which would decide a fit for all the other rows.

A value is wild if a wide gap parts it from the rest of its column. A heavy tail has no such gap.
Values and rows that are not wild are called ordinary.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import InputError

# A wild value is at least this many times as far from its column's median as any ordinary one.
_GAP = 10
# Where few values leave the median, they say little of the column's range: a pixel at an image's
# edge may be 1 in some rows and 255 in another. Such a sparse column needs a wider gap.
_SPARSE_GAP = 300
# A column is sparse if less than this share of its values, or this count, leave the median.
_SPARSE_SHARE = 0.1
_SPARSE_COUNT = 10
# A code for "missing" may fill this share of a column.
_MOST_WILD_SHARE = 1 / 3
# Far values are a cluster, and not wild, if more of them are distinct than this share of the rows
# and than this count.
_MOST_DISTINCT_SHARE = 0.05
_MOST_DISTINCT_COUNT = 3
# For each distinct wild value, this many ordinary values must show the column's real range.
_ORDINARY_PER_WILD = 3
# The tail of a column starts at this quantile of the distances from its median.
_TAIL_QUANTILE = 0.9
# Embeddings have a few columns of mere rounding, whose distances from the median are below this
# share of a typical column's.
_ROUNDING_SHARE = 1e-12
# At least this share of each class must be left to fit on. The count is rounded down, so a tiny
# class may be lost whole.
_LEAST_KEPT_SHARE = 0.1
# The first, cheap search for gaps reads this many rows.
_SAMPLED_ROWS = 256
# At most about one in this many columns is in memory at a time.
_COLUMN_GROUPS = 16
_MOST_LISTED_VALUES = 5

#: The column number of a wild value that is in the concept's labels, and not in X.
IN_CONCEPT = -1
#: A function that takes a value's row and column, and says in words where the value is.
PositionNamer = Callable[[int, int], str]


@dataclass(frozen=True)
class WildValues:
    """The row, the column and the value of each wild entry, as three arrays of one length."""

    rows: Array
    columns: Array
    values: Array

    def __len__(self) -> int:
        return len(self.rows)

    def row_mask(self, row_count: int) -> Array:
        """Return a boolean mask of the rows that hold a wild value."""
        is_wild = np.zeros(row_count, bool)
        is_wild[self.rows] = True
        return is_wild

    def listing(self, name_position: PositionNamer) -> str:
        """Return a text that gives the first few wild values, and where each one is."""
        first_indices = np.lexsort((self.columns, self.rows))[:_MOST_LISTED_VALUES]
        phrases = []
        for index in first_indices:
            position = name_position(int(self.rows[index]), int(self.columns[index]))
            phrases.append(f"{position} holds {self.values[index]:.7g}")
        if len(self) > len(phrases):
            phrases.append(f"and so on, {len(self):,} values in all")
        return "; ".join(phrases)

    def warning(self, name_position: PositionNamer) -> str:
        """Return a warning that says which values are wild, and what becomes of their rows."""
        row_count = len(np.unique(self.rows))
        if row_count == 1:
            outcome = "Its row is left out of the fit, and that row's output"
        else:
            outcome = f"These {row_count:,} rows are left out of the fit, and their output"
        return (
            f"A wild value lies far from the rest of its column: {self.listing(name_position)}. "
            f"{outcome} is unreliable. If it stands for a missing value, fill it in."
        )


def make_position_namer(column_names: list[str] | None = None) -> PositionNamer:
    """Return a function that names a position by its row number, and its column name or number."""

    def name_position(row: int, column: int) -> str:
        """Say in words where a value is."""
        if column == IN_CONCEPT:
            return f"the concept of row {row} (counted from 0)"
        if column_names:
            return f"row {row} (counted from 0), column {column_names[column]!r}"
        return f"row {row}, column {column} (counted from 0)"

    return name_position


def find_wild_values(X: Array, concept: Concept) -> WildValues:
    """Find the wild values in X, and in the concept's labels too unless they are classes."""
    rows, columns = _wild_positions(X, concept)
    values = X[rows, columns]
    if concept.classes:
        return WildValues(rows, columns, values)

    labelled_rows = np.flatnonzero(concept.known)
    labels = concept.values[labelled_rows]
    if labels.ndim == 1:
        labels = labels[:, None]
    label_rows, label_columns = _wild_positions(labels, concept[labelled_rows])
    return WildValues(
        rows=np.concatenate([rows, labelled_rows[label_rows]]),
        columns=np.concatenate([columns, np.full(len(label_rows), IN_CONCEPT)]),
        values=np.concatenate([values, labels[label_rows, label_columns]]),
    )


def require_ordinary_rows(wild: WildValues, concept: Concept, name_position: PositionNamer) -> None:
    """Raise `InputError` if almost all labelled rows, or those of one class, hold a wild value."""
    is_wild = wild.row_mask(len(concept))[concept.known]
    # The rows of a concept without classes count as one class.
    codes = concept.values[concept.known] if concept.classes else np.zeros(len(is_wild), int)
    class_sizes = np.bincount(codes)
    ordinary_counts = np.bincount(codes[~is_wild], minlength=len(class_sizes))
    if (ordinary_counts < np.floor(_LEAST_KEPT_SHARE * class_sizes)).any():
        raise InputError(
            f"{is_wild.sum():,} of {len(is_wild):,} rows hold a wild value, which leaves too few "
            f"to fit on: {wild.listing(name_position)}. Fill in the values that stand for missing "
            "ones, or leave out their columns."
        )


def _wild_positions(X: Array, concept: Concept) -> tuple[Array, Array]:
    """Return the row numbers and the column numbers of the wild values in a matrix.

    Only a few columns are read at a time, so X may be a memory-mapped file.
    """
    rows = [np.empty(0, int)]
    columns = [np.empty(0, int)]
    if len(X):
        suspects, usual_distance = _suspect_columns(X)
        for column, values in _read_columns(X, suspects):
            wild_rows = _wild_rows(values, usual_distance)
            if len(wild_rows) and not _are_most_of_a_class(wild_rows, concept):
                rows.append(wild_rows)
                columns.append(np.full(len(wild_rows), column))
    return np.concatenate(rows), np.concatenate(columns)


def _suspect_columns(X: Array) -> tuple[Array, float]:
    """Use a sample of rows to rule out the columns that cannot hold a wild value.

    Return the numbers of the other columns, and the usual distance: how far from its median the
    tail of a typical column starts.
    """
    rows = np.random.default_rng(0).choice(len(X), min(len(X), _SAMPLED_ROWS), replace=False)
    sample = X[np.sort(rows)].astype(np.float64)
    medians = np.median(sample, axis=0)
    farthest = np.maximum(X.max(axis=0) - medians, medians - X.min(axis=0))
    distances = np.vstack([np.sort(np.abs(sample - medians), axis=0), farthest])
    upper_half = distances[len(distances) // 2 :]
    # A gap in a column is a gap in any sample of it. Half the usual gap is enough here, since the
    # sample's median is not quite the column's.
    has_gap = (upper_half[1:] / (_GAP / 2) > upper_half[:-1]).any(axis=0)
    usual_distance = float(np.median(distances[int(_TAIL_QUANTILE * len(sample))]))
    exceeds_rounding = farthest > _ROUNDING_SHARE * usual_distance
    return np.flatnonzero(has_gap & exceeds_rounding), usual_distance


def _read_columns(X: Array, columns: Array) -> Iterator[tuple[int, Array]]:
    """Yield the number and the values of each given column, reading several at a time."""
    group_size = max(X.shape[1] // _COLUMN_GROUPS, 1)
    for start in range(0, len(columns), group_size):
        group = columns[start : start + group_size]
        yield from zip(group.tolist(), X[:, group].T, strict=True)


def _wild_rows(values: Array, usual_distance: float) -> Array:
    """Return the row numbers of one column's wild values: those beyond its first wide gap.

    `usual_distance` is how far from its median the tail of a typical column starts.
    """
    distances = np.abs(values.astype(np.float64) - float(np.median(values)))
    sorted_distances = np.sort(distances[distances > 0])
    if len(sorted_distances) == 1:
        # Only one value leaves the median, so the column has no range of its own. The value is
        # compared with the other columns, and with 1, so that the single 1 of a rare indicator is
        # not wild.
        return np.flatnonzero(distances / _SPARSE_GAP > max(usual_distance, 1))
    is_gap = sorted_distances[1:] / _GAP >= sorted_distances[:-1]
    for first_beyond_gap in np.flatnonzero(is_gap) + 1:
        near = sorted_distances[:first_beyond_gap]
        far = sorted_distances[first_beyond_gap:]
        if _are_wild(far, near, len(values)):
            return np.flatnonzero(distances >= far[0])
    return np.empty(0, int)


def _are_wild(far: Array, near: Array, row_count: int) -> bool:
    """Return whether the values beyond a gap in a column are wild.

    `near` and `far` are the distances from the median on the two sides of the gap. Both are
    sorted, and hold no zeros.
    """
    if len(far) > _MOST_WILD_SHARE * row_count:
        return False
    distinct_count = len(np.unique(far))
    if distinct_count > max(_MOST_DISTINCT_SHARE * row_count, _MOST_DISTINCT_COUNT):
        return False
    if len(near) < _ORDINARY_PER_WILD * distinct_count:
        return False
    is_sparse = len(near) < max(_SPARSE_SHARE * row_count, _SPARSE_COUNT)
    least_gap = _SPARSE_GAP if is_sparse else _GAP
    # The heavier the tail, the wider its own gaps.
    tail_span = near[-1] / near[int(_TAIL_QUANTILE * len(near))]
    return bool(far[0] / max(least_gap, tail_span) >= near[-1])


def _are_most_of_a_class(rows: Array, concept: Concept) -> bool:
    """Return whether `rows` hold most of one class, so that far values signal the concept."""
    if not concept.classes:
        return False
    class_sizes = np.bincount(concept.values[concept.known])
    labelled_rows = rows[concept.known[rows]]
    counts = np.bincount(concept.values[labelled_rows], minlength=len(class_sizes))
    return bool(((counts > class_sizes / 2) & (counts > 1)).any())
