"""Remove the directions in which the concept shifts rows, and the scale that it gives columns."""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, ridge, unit
from erasebench_plugins.erasers.transport_steps.routing import Labels, tamed_squares

# Columns are worth rescaling if their squares leave at most this share of the concept unexplained.
_TELLING_ERROR = 0.9
_SMALLEST_VARIANCE = 0.02


class OntoAxes(nn.Module):
    axes: Tensor

    def __init__(self, axes: Tensor):
        super().__init__()
        self.register_buffer("axes", axes)

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        return rows @ self.axes


def shift_directions(x: Tensor, labels: Labels) -> Tensor:
    """An orthonormal basis of Cov(x, concept). A wide concept gets half the columns at most."""
    return principal_axes(labels.columns.T @ x / len(x))[1][:, : x.shape[1] // 2]


def without(rows: Tensor, directions: Tensor) -> Tensor:
    return rows - rows @ directions @ directions.T


def remaining_axes(rows: Tensor, directions: Tensor) -> Tensor:
    """The principal axes of what the directions leave, or one zero axis if that is nothing."""
    axes = without(principal_axes(without(rows, directions))[1].T, directions).T
    return axes if axes.shape[1] else rows.new_zeros(rows.shape[1], 1)


class ColumnRescaling(nn.Module):
    """Divides each column by the spread that the row's predicted concept gives it."""

    directions: Tensor
    read: Tensor
    write: Tensor
    offset: Tensor

    def __init__(self, directions: Tensor, read: Tensor, write: Tensor, offset: Tensor):
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("read", read)
        self.register_buffer("write", write)
        self.register_buffer("offset", offset)

    def forward(self, x: Tensor, chances: Tensor) -> Tensor:
        rest = without(x, self.directions)
        variances = tamed_squares(rest) @ self.read @ self.write + self.offset
        return rest / variances.clamp(min=_SMALLEST_VARIANCE).sqrt()


def fit_rescaling(x: Tensor, labels: Labels, directions: Tensor) -> ColumnRescaling | None:
    """None if the columns' sizes tell little that the row's length does not."""
    rest = without(x, directions)
    shapes = tamed_squares(unit(rest) * x.shape[1] ** 0.5)
    if ridge(shapes, labels.columns).error > _TELLING_ERROR:
        return None
    squares = tamed_squares(rest)
    fit = ridge(squares, labels.columns)
    relative = squares / squares.mean(dim=0).clamp(min=1e-12)
    write = torch.linalg.pinv(fit.left_out, rtol=1e-6) @ (relative - relative.mean(dim=0))
    return ColumnRescaling(directions, fit.slopes, write, 1 + fit.offset @ write)
