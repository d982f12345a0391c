"""Warn of wild values in a user's data, and say where they are in the user's own file.

A *wild value* lies far from the rest of its column, as 9999 does if it stands for "missing".
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.wild_values import (
    IN_CONCEPT,
    PositionNamer,
    WildValues,
    find_wild_values,
    make_position_namer,
    require_ordinary_rows,
)
from erasebench.formats.batch import Batch
from erasebench.log import warn

if TYPE_CHECKING:
    from erasebench.formats.own.user_data import UserData

# A value in a new row is wild beyond this many standard deviations of the train rows. A rare
# indicator or a heavy tail stays within that.
_MOST_DEVIATIONS = 100


def warn_of_wild_values(user_data: "UserData") -> None:
    """Warn of the wild values whose rows every fit on this data leaves out.

    Raises:
        InputError: if too few rows would be left to fit on.
    """
    X = user_data.data.X
    wild = find_wild_values(X, user_data.concept)
    if not wild:
        return
    column_names = user_data.recipe.columns
    if (
        user_data.other_columns is None or user_data.rows is None
    ):  # The data did not come as a table.
        locate = make_position_namer(column_names)
    else:
        locate = _locator_in_file(
            batch=user_data.other_columns,
            batch_rows=user_data.rows,
            column_names=column_names,
            width=X.shape[1],
            concept_name=user_data.concept_name,
        )
    require_ordinary_rows(wild, user_data.concept, locate)
    warn(wild.warning(locate))


def warn_of_wild_values_in_new_rows(
    batch: Batch, X: Array, features: Sequence[str], recipe: Recipe
) -> None:
    """Warn of values in new rows that are far from anything that a saved eraser was fitted on.

    `X` holds the vectors of the batch's rows, and `features` names the columns that they came from.
    The eraser's `recipe` has the mean and the standard deviation of each column at the fit.
    """
    if recipe.moments is None:
        return
    means, deviations = np.array(recipe.moments)
    if X.shape[1] != len(means):
        return
    # A column that hardly varied has no scale of its own, so it borrows the usual one.
    usual_deviation = float(np.median(deviations))
    has_varied = deviations > 1e-12 * usual_deviation
    allowed_distance = _MOST_DEVIATIONS * np.where(has_varied, deviations, max(usual_deviation, 1))
    rows, columns = np.nonzero((means - allowed_distance > X) | (means + allowed_distance < X))
    if not len(rows):
        return
    indicator_names = recipe.columns[len(features) :]  # Encoded categories follow the features.
    locate = _locator_in_file(batch, np.arange(len(X)), [*features, *indicator_names], X.shape[1])
    wild = WildValues(rows, columns, X[rows, columns])
    warn(
        f"A wild value lies far from those that the eraser was fitted on: {wild.listing(locate)}. "
        "The output of such a row is unreliable. If it stands for a missing value, fill it in."
    )


def _locator_in_file(
    batch: Batch, batch_rows: Array, column_names: Sequence[str], width: int, concept_name: str = ""
) -> PositionNamer:
    """Return a function that says where an entry of a matrix stands in the user's file.

    Row i of the matrix is row `batch_rows[i]` of the batch. The matrix has `width` columns, which
    came either from as many columns of the file or from a single column of vectors.
    """

    def locate(row: int, column: int) -> str:
        """Return the file, the line and the column of one entry, in words."""
        batch_row = int(batch_rows[row])
        if column == IN_CONCEPT:
            return batch.where(batch_row, concept_name)
        if len(column_names) == width:
            return batch.where(batch_row, column_names[column])
        return f"{batch.where(batch_row, column_names[0])}, dimension {column} (counted from 0)"

    return locate
