"""Spend dimensions where the concept hides most and the rows vary least."""

import torch
from torch import Tensor

from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, unit
from erasebench_plugins.erasers.transport_steps.routing import Labels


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
    cells = labels.members.T > 0
    # With few rows per axis and cell, most of a gap is luck.
    trust = 1 / (1 + (len(cells) - 1) * len(variances) / len(rows))
    for cell in cells:
        gap = trust * (white[cell].T @ white[cell] / cell.sum() - pooled)
        cost += cell.double().mean() * gap @ gap
    cheapest = torch.linalg.eigh(cost / torch.outer(variances, variances).sqrt()).eigenvectors
    spreads = variances.sqrt()
    chosen = torch.linalg.qr(cheapest[:, :width] / spreads[:, None]).Q
    # The same information, with the geometry of the rows' best linear reconstruction.
    turn, sizes, _ = torch.linalg.svd(chosen.T * spreads, full_matrices=False)
    scaled: Tensor = axes / spreads @ chosen @ turn * sizes
    return scaled
