"""The linear algebra that several steps share."""

from typing import NamedTuple

import torch
from torch import Tensor

# A direction with less than this share of the largest variance is taken for rounding.
_ROUNDING = 1e-10
_PENALTIES = torch.logspace(-5, 2, 15).tolist()


def unit(rows: Tensor) -> Tensor:
    """Rows of length 1. One that is zero but for rounding stays so."""
    return rows / (rows.square().sum(dim=1, keepdim=True) + 1e-12).sqrt()


def principal_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean squares along the principal axes, largest first, and the axes as columns."""
    is_wide = rows.shape[1] > len(rows)
    sizes, vectors = torch.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    real = sizes > _ROUNDING * max(float(sizes[-1]), 1e-3 * len(rows))
    sizes, vectors = sizes[real].flip(0), vectors[:, real].flip(1)
    return sizes / len(rows), rows.T @ vectors / sizes.sqrt() if is_wide else vectors


def matrix_power(symmetric: Tensor, power: float) -> Tensor:
    sizes, axes = torch.linalg.eigh(symmetric)
    result: Tensor = axes * sizes.clamp(min=1e-14 * float(sizes[-1])) ** power @ axes.T
    return result


class Ridge(NamedTuple):
    slopes: Tensor
    offset: Tensor
    #: Each row's prediction from a fit without it.
    left_out: Tensor
    error: float


def ridge(features: Tensor, targets: Tensor) -> Ridge:
    """Ridge regression of centred targets, with the penalty chosen by leave-one-out."""
    count, mean = len(features), features.mean(dim=0)
    variances, axes = principal_axes(features - mean)
    along = (features - mean) @ axes
    squares, moments = along.square(), along.T @ targets
    fits = []
    for penalty in _PENALTIES:
        inverse = 1 / (count * (variances + penalty * variances.mean()))
        slopes, leverage = inverse[:, None] * moments, (squares @ inverse)[:, None] + 1 / count
        left_out = (along @ slopes - leverage * targets) / (1 - leverage).clamp(min=1e-9)
        error = float((left_out - targets).square().mean())
        fits.append(Ridge(axes @ slopes, -mean @ axes @ slopes, left_out, error))
    return min(fits, key=lambda fit: fit.error)
