"""Spend dimensions where the concept hides most and the rows vary least."""

import torch
from torch import Tensor

from erasebench_plugins.transport.algebra import principal_axes, unit
from erasebench_plugins.transport.routing import Labels


def safest_axes(rows: Tensor, labels: Labels, width: int) -> Tensor:
    """The directions with the least (1 + gap²) / variance, as a matrix of `width` columns.

    The gap is how much the cells' covariances differ along a whitened direction. Later steps close
    it, but the clusters that cause it leave finer traces in the same directions.
    """
    directions = unit(rows) - unit(rows).mean(dim=0)
    variances, axes = principal_axes(directions)
    if width >= len(variances):
        return torch.eye(rows.shape[1], width, dtype=rows.dtype)
    # Few rows understate the small variances, and new rows would explode along their axes.
    variances = variances + variances.mean() * len(variances) / len(rows)
    white = unit(directions @ axes / variances.sqrt()) * len(variances) ** 0.5
    pooled, cost = white.T @ white / len(white), torch.eye(len(variances), dtype=rows.dtype)
    for cell in labels.members.T > 0:
        gap = white[cell].T @ white[cell] / cell.sum() - pooled
        cost += cell.double().mean() * gap @ gap
    cheapest = torch.linalg.eigh(cost / torch.outer(variances, variances).sqrt()).eigenvectors
    return _true_to_scale(rows, axes / variances @ cheapest[:, :width])


def _true_to_scale(rows: Tensor, read: Tensor) -> Tensor:
    """The same information, with the geometry of the best linear reconstruction of the rows."""
    white = torch.linalg.qr(rows @ read)
    turn, sizes, _ = torch.linalg.svd(white.Q.T @ rows, full_matrices=False)
    scaled: Tensor = read @ torch.linalg.solve_triangular(white.R, turn * sizes, upper=True)
    return scaled
