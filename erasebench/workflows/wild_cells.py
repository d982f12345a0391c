"""Name the wild cells of a user's data, in the terms of their own file."""

from collections.abc import Sequence

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.wild_values import (
    IN_CONCEPT,
    CellNamer,
    WildCells,
    by_number,
    require_ordinary_rows,
    wild_cells,
)
from erasebench.formats.batch import Batch
from erasebench.formats.own.sources import Own
from erasebench.log import warn

# In standard deviations of the training rows. A rare indicator or a heavy tail stays within it.
_FAR = 100


def warn_of_wild_cells(own: Own) -> None:
    """Name the cells whose rows every fit on this data leaves out."""
    wild = wild_cells(own.data.X, own.concept)
    if not wild:
        return
    width = own.data.X.shape[1]
    if own.rest is None or own.rows is None:
        name_cell = by_number(own.recipe.columns)
    else:
        name_cell = _in_file(own.rest, own.rows, own.recipe.columns, width, own.concept_name)
    require_ordinary_rows(wild, own.concept, name_cell)
    warn(wild.warning(name_cell))


def warn_of_far_cells(batch: Batch, X: Array, features: Sequence[str], recipe: Recipe) -> None:
    """Name the cells of new rows that are unlike anything that a saved eraser was fitted on."""
    if recipe.moments is None or X.shape[1] != len(recipe.moments[0]):
        return
    means, spreads = np.array(recipe.moments)
    # A column that hardly varied has no size of its own.
    usual = float(np.median(spreads))
    reach = _FAR * np.where(spreads > 1e-12 * usual, spreads, max(usual, 1))
    rows, columns = np.nonzero((means - reach > X) | (means + reach < X))
    if len(rows):
        names = [*features, *recipe.columns[len(features) :]]
        name_cell = _in_file(batch, np.arange(len(X)), names, X.shape[1])
        warn(
            "A wild value lies far from those that the eraser was fitted on: "
            f"{WildCells(rows, columns, X[rows, columns]).listing(name_cell)}. The output of such "
            "a row is unreliable. If it stands for a missing value, fill it in."
        )


def _in_file(
    batch: Batch, rows: Array, names: Sequence[str], width: int, concept: str = ""
) -> CellNamer:
    """Return a namer for a matrix that holds these rows of the batch."""

    def name_cell(row: int, column: int) -> str:
        if column == IN_CONCEPT:
            return batch.where(int(rows[row]), concept)
        if len(names) == width:
            return batch.where(int(rows[row]), names[column])
        return f"{batch.where(int(rows[row]), names[0])}, dimension {column} (counted from 0)"

    return name_cell
