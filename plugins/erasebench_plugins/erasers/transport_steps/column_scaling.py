"""Step 2 of `transport`, which is optional: remove the concept's effect on each column's variance.

A concept can show in how large certain columns are, whatever their sign. This step predicts the
concept from a row's squared columns, predicts each column's variance from that concept, and divides
the column by the square root of that variance.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import (
    capped_squares,
    fit_ridge,
    remove_directions,
    unit_length,
)
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept

# The step is fitted only if the squared columns leave at most this share of the concept's variance
# unexplained.
_LARGEST_ERROR = 0.9
# The lower bound on a predicted variance, as a share of the column's variance in all rows.
_SMALLEST_VARIANCE = 0.02


class ColumnRescaling(nn.Module):
    """A step that divides each column by its standard deviation for the row's predicted concept."""

    #: The orthonormal directions that covary with the concept, which are projected off first.
    directions: Tensor
    #: The map from squared columns to the concept, of shape (width, n_concept_columns).
    read: Tensor
    #: The map from the concept to the columns' relative variances, of the transposed shape.
    write: Tensor
    #: The intercept of those two maps together, of shape (width,).
    offset: Tensor

    def __init__(self, directions: Tensor, read: Tensor, write: Tensor, offset: Tensor):
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("read", read)
        self.register_buffer("write", write)
        self.register_buffer("offset", offset)

    def forward(self, x: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the rescaled rows, in the shape of x. This step ignores their groups."""
        projected = remove_directions(x, self.directions)
        variances = capped_squares(projected) @ self.read @ self.write + self.offset
        return projected / variances.clamp(min=_SMALLEST_VARIANCE).sqrt()


def fit_column_rescaling(
    x: Tensor, concept: GroupedConcept, directions: Tensor
) -> ColumnRescaling | None:
    """Fit the step on the centred rows x, after projecting off the orthonormal `directions`.

    Return None if the columns' sizes say little about the concept beyond the row's length. A later
    step removes the length anyway.
    """
    projected = remove_directions(x, directions)
    equally_long = unit_length(projected) * x.shape[1] ** 0.5
    if fit_ridge(capped_squares(equally_long), concept.columns).error > _LARGEST_ERROR:
        return None

    squares = capped_squares(projected)
    regression = fit_ridge(squares, concept.columns)
    # Regress each column's relative square on the predicted concept, by least squares.
    relative_squares = squares / squares.mean(dim=0).clamp(min=1e-12)
    centred_squares = relative_squares - relative_squares.mean(dim=0)
    write = torch.linalg.pinv(regression.left_out_predictions, rtol=1e-6) @ centred_squares
    return ColumnRescaling(
        directions, read=regression.slopes, write=write, offset=1 + regression.intercept @ write
    )
