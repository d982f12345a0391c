"""Bring an eraser's output into one unit, and keep only its leading principal directions."""

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.linear.covariances import principal_axes
from erasebench_plugins.erasers.original import Original
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class Narrowing(nn.Module):
    """A module that centres rows, divides each column by its unit, and projects them on some axes.

    Args:
        Z: the erased train rows.
        units: the unit of each column, or None if they share one.
        width: the most principal axes to keep, or None to keep the columns.
    """

    mean: Tensor
    units: Tensor
    #: The orthonormal axes, of shape (n_columns, n_axes).
    axes: Tensor | None

    def __init__(self, Z: Array, units: Array | None, width: int | None):
        super().__init__()
        moments = Moments(Z)
        if units is None:
            units = np.ones(Z.shape[1])
        self.register_buffer("mean", torch.tensor(moments.mean))
        self.register_buffer("units", torch.tensor(units))
        axes = None
        if width is not None:
            # A direction that an eraser removed still holds rounding errors, which may leak.
            squared_length = ((moments.variances + moments.mean**2) / units**2).sum()
            rounding = float(np.finfo(Z.dtype).eps) ** 2 * squared_length
            sigma = moments.covariance() / np.outer(units, units)
            axes = torch.tensor(_leading_axes(sigma, width, least_variance=rounding))
        self.register_buffer("axes", axes)

    def forward(self, z: Tensor) -> Tensor:
        """Return each row's coordinates, which are computed in float64."""
        coordinates = (z.double() - self.mean) / self.units
        if self.axes is not None:
            coordinates = coordinates @ self.axes.double()
        return coordinates.to(z.dtype)


def units_of_output(X: Array, Z: Array, concept: erasebench.Concept) -> Array | None:
    """Return the unit of each column of the erased rows Z, or None if they share one.

    As in the metrics, Z has the units of the input X if both have the same shape and very uneven
    columns. Z's own ranges would not do, since they would blow up a column that was erased.
    """
    if Z.shape != X.shape or _column_scales(Z, concept) is None:
        return None
    return _column_scales(X, concept)


def _column_scales(X: Array, concept: erasebench.Concept) -> Array | None:
    """Return what an eraser that evens columns would divide these by, or None if they are even."""
    eraser = Original()
    eraser.evens_scales = True
    return eraser.fit(X, concept=concept).input_scales


def _leading_axes(sigma: Array, count: int, least_variance: float) -> Array:
    """Return up to `count` principal axes of a covariance, as columns, with the widest first."""
    variances, rising_axes = principal_axes(sigma)
    axes = rising_axes[:, variances > least_variance][:, ::-1][:, :count]
    if not axes.shape[1]:  # All rows are equal.
        return np.zeros((len(sigma), 1))
    # An eigensolver may choose either sign, so each axis's largest entry is made positive.
    largest_entries = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return np.asarray(axes * np.sign(largest_entries))
