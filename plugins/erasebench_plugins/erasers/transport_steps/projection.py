"""Step 1 of `transport`: remove the directions that covary with the concept.

The rows are then expressed on the principal axes of what is left, so they lose some columns.
"""

from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, remove_directions
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept


class OntoAxes(nn.Module):
    """A step that multiplies the rows by the matrix `axes`, of shape (width, new_width)."""

    axes: Tensor

    def __init__(self, axes: Tensor):
        super().__init__()
        self.register_buffer("axes", axes)

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the rows' coordinates on the axes. This step ignores their groups."""
        return rows @ self.axes


def find_concept_directions(x: Tensor, concept: GroupedConcept) -> Tensor:
    """Return an orthonormal basis of Cov(x, concept), of shape (width, n_directions).

    The concept is taken as its standardised columns. If there are many, only the strongest
    directions are returned: at most half as many as x has columns.
    """
    cross_covariance = concept.columns.T @ x / len(x)
    _, directions = leading_axes(cross_covariance, limit=x.shape[1] // 2)
    return directions


def remaining_axes(rows: Tensor, directions: Tensor) -> Tensor:
    """Return the principal axes of the rows without these directions, of shape (width, n_axes).

    If no variance is left, the result is one axis of zeros, so that the output still has a column.
    """
    _, axes = leading_axes(remove_directions(rows, directions))
    if axes.shape[1] == 0:
        return rows.new_zeros(rows.shape[1], 1)
    # Rounding errors leave the axes not quite orthogonal to the directions.
    return remove_directions(axes.T, directions).T
