"""Wild values, such as 9999 for "missing", which would decide a fit for all the other rows.

A value is wild if a wide gap parts it from the rest of its column. A heavy tail has no such gap.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import InputError

# A wild value is at least so many times as far from its column's median as any ordinary one.
_GAP = 10
# Where few values leave the median, they say little of the column's range. A pixel at an image's
# edge may be 1 in some rows and 255 in another.
_SPARSE_GAP, _SPARSE_SHARE, _SPARSE_COUNT = 300, 0.1, 10
# A code for "missing" may fill a third of a column. Many different far values are a cluster.
_MOST_WILD, _MOST_DIFFERENT = 1 / 3, 0.05
_ORDINARY_PER_WILD = 3
# A fit on a smaller share of a class would not describe it. A tiny class may go as a whole.
_LEAST_KEPT = 0.1
_SAMPLED_ROWS, _COLUMN_GROUPS, _NAMED_CELLS = 256, 16, 5

#: The column of a wild cell that is a label, and no feature.
IN_CONCEPT = -1
#: Says where a cell is, given its row and its column.
CellNamer = Callable[[int, int], str]


@dataclass(frozen=True)
class WildCells:
    """The row, the column and the value of each wild cell."""

    rows: Array
    columns: Array
    values: Array

    def __len__(self) -> int:
        return len(self.rows)

    def row_mask(self, row_count: int) -> Array:
        """Return, for each row, whether it holds a wild cell."""
        is_wild = np.zeros(row_count, bool)
        is_wild[self.rows] = True
        return is_wild

    def listing(self, name_cell: CellNamer) -> str:
        """Name the first few cells, with their values."""
        first = np.lexsort((self.columns, self.rows))[:_NAMED_CELLS]
        named = [
            f"{name_cell(int(self.rows[cell]), int(self.columns[cell]))} holds "
            f"{self.values[cell]:.7g}"
            for cell in first
        ]
        if len(self) > len(named):
            named.append(f"and so on, in {len(self):,} cells")
        return "; ".join(named)

    def warning(self, name_cell: CellNamer) -> str:
        """Say which cells are wild, and what becomes of their rows."""
        row_count = len(np.unique(self.rows))
        if row_count == 1:
            outcome = "Its row is left out of the fit, and that row's output"
        else:
            outcome = f"These {row_count:,} rows are left out of the fit, and their output"
        return (
            f"A wild value lies far from the rest of its column: {self.listing(name_cell)}. "
            f"{outcome} is unreliable. If it stands for a missing value, fill it in."
        )


def by_number(column_names: list[str] | None = None) -> CellNamer:
    """Return a namer for an array, or for a data frame with these columns."""

    def name_cell(row: int, column: int) -> str:
        if column == IN_CONCEPT:
            return f"the concept of row {row} (counted from 0)"
        if column_names:
            return f"row {row} (counted from 0), column {column_names[column]!r}"
        return f"row {row}, column {column} (counted from 0)"

    return name_cell


def wild_cells(X: Array, concept: Concept) -> WildCells:
    """Find the wild cells of X, and of a concept that is made of numbers."""
    rows, columns = _wild_places(X, concept)
    values = X[rows, columns]
    if not concept.classes:
        known = np.flatnonzero(concept.known)
        labels = concept.values[known].reshape(len(known), -1 if len(known) else 1)
        places = _wild_places(labels, concept[known])
        rows, values = np.r_[rows, known[places[0]]], np.r_[values, labels[places]]
        columns = np.r_[columns, np.full(len(places[0]), IN_CONCEPT)]
    return WildCells(rows, columns, values)


def _wild_places(X: Array, concept: Concept) -> tuple[Array, Array]:
    """Return rows and columns. It reads a few columns at a time, so X may be a mapped file."""
    rows, columns = [np.empty(0, int)], [np.empty(0, int)]
    if len(X):
        suspects, usual_reach = _suspect_columns(X)
        for column, values in _read_columns(X, suspects):
            found = _wild_rows(values, usual_reach)
            if len(found) and not _are_most_of_a_class(found, concept):
                rows.append(found)
                columns.append(np.full(len(found), column))
    return np.concatenate(rows), np.concatenate(columns)


def require_ordinary_rows(wild: WildCells, concept: Concept, name_cell: CellNamer) -> None:
    """Refuse data of which, or of one of whose classes, almost no row is free of wild values."""
    is_wild = wild.row_mask(len(concept))[concept.known]
    codes = concept.values[concept.known] if concept.classes else np.zeros(len(is_wild), int)
    totals = np.bincount(codes)
    kept = np.bincount(codes[~is_wild], minlength=len(totals))
    if (kept < np.floor(_LEAST_KEPT * totals)).any():
        raise InputError(
            f"{is_wild.sum():,} of {len(is_wild):,} rows hold a wild value, which leaves too few "
            f"to fit on: {wild.listing(name_cell)}. Fill in the cells that stand for missing "
            "values, or leave out their columns."
        )


def _suspect_columns(X: Array) -> tuple[Array, float]:
    """Return the columns that a sample cannot clear, and how far a usual column reaches."""
    rows = np.random.default_rng(0).choice(len(X), min(len(X), _SAMPLED_ROWS), replace=False)
    sample = X[np.sort(rows)].astype(np.float64)
    medians = np.median(sample, axis=0)
    farthest = np.maximum(X.max(axis=0) - medians, medians - X.min(axis=0))
    distances = np.vstack([np.sort(np.abs(sample - medians), axis=0), farthest])
    upper_half = distances[len(distances) // 2 :]
    # A gap in a column is a gap in any sample of it. Half allows for the sample's own median.
    has_gap = (upper_half[1:] / (_GAP / 2) > upper_half[:-1]).any(axis=0)
    usual_reach = float(np.median(distances[int(0.9 * len(sample))]))
    # Embeddings have a few columns of mere rounding.
    return np.flatnonzero(has_gap & (farthest > 1e-12 * usual_reach)), usual_reach


def _read_columns(X: Array, columns: Array) -> Iterator[tuple[int, Array]]:
    """Yield these columns' numbers and values. Each group of them costs one pass over X."""
    group_size = max(X.shape[1] // _COLUMN_GROUPS, 1)
    for start in range(0, len(columns), group_size):
        group = columns[start : start + group_size]
        yield from zip(group.tolist(), X[:, group].T, strict=True)


def _wild_rows(values: Array, usual_reach: float) -> Array:
    """Return the rows of one column that lie beyond its first wide gap."""
    distances = np.abs(values.astype(np.float64) - float(np.median(values)))
    ordered = np.sort(distances[distances > 0])
    if len(ordered) == 1:
        # The column has no range of its own. It is spared if it could be a rare indicator.
        return np.flatnonzero(distances / _SPARSE_GAP > max(usual_reach, 1))
    for ordinary_count in np.flatnonzero(ordered[1:] / _GAP >= ordered[:-1]) + 1:
        ordinary, far = ordered[:ordinary_count], ordered[ordinary_count:]
        if _are_wild(far, ordinary, len(values)):
            return np.flatnonzero(distances >= far[0])
    return np.empty(0, int)


def _are_wild(far: Array, ordinary: Array, row_count: int) -> bool:
    """Judge the far side of a gap. Both sides are rising distances from the median, above 0."""
    different = len(np.unique(far))
    if len(far) > _MOST_WILD * row_count or different > max(_MOST_DIFFERENT * row_count, 3):
        return False
    if len(ordinary) < _ORDINARY_PER_WILD * different:
        return False
    is_sparse = len(ordinary) < max(_SPARSE_SHARE * row_count, _SPARSE_COUNT)
    # The heavier the tail, the wider its own gaps.
    tail_span = ordinary[-1] / ordinary[int(0.9 * len(ordinary))]
    return bool(far[0] / max(_SPARSE_GAP if is_sparse else _GAP, tail_span) >= ordinary[-1])


def _are_most_of_a_class(rows: Array, concept: Concept) -> bool:
    """Return whether these rows are most of a class. Their values are then what is to be erased."""
    if not concept.classes:
        return False
    totals = np.bincount(concept.values[concept.known])
    among = np.bincount(concept.values[rows[concept.known[rows]]], minlength=len(totals))
    return bool(((among > totals / 2) & (among > 1)).any())
