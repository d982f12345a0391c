"""Move each cell to the common mean and covariance, as far as its difference recurs."""

import torch
from sklearn.isotonic import isotonic_regression
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import matrix_power, principal_axes, unit
from erasebench_plugins.erasers.transport_steps.routing import Labels

_FOLDS = 5
_MOST_AXES = 256
_SMALLEST_RATIO = 0.05


class GaussianTransport(nn.Module):
    """An affine move for each cell, within some axes, mixed by the row's chances."""

    centre: Tensor
    axes: Tensor
    means: Tensor
    maps: Tensor

    def __init__(self, centre: Tensor, axes: Tensor, means: Tensor, maps: Tensor):
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("axes", axes)
        self.register_buffer("means", means)
        self.register_buffer("maps", maps)

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        rows = unit(rows) - self.centre
        along = rows @ self.axes
        move = -along
        for chance, mean, matrix in zip(chances.T, self.means, self.maps, strict=True):
            move = move + chance[:, None] * ((along - mean) @ matrix)
        return unit(rows + move @ self.axes.T)


def fit_gaussian_transport(rows: Tensor, labels: Labels) -> GaussianTransport:
    centre = unit(rows).mean(dim=0)
    rows = unit(rows) - centre
    variances, axes = (each[..., :_MOST_AXES] for each in principal_axes(rows))
    width, cells = len(variances), labels.members.T
    means, maps = rows.new_zeros(len(cells), width), rows.new_zeros(len(cells), width, width)
    if width:
        spreads = variances.sqrt()
        white = rows @ axes / spreads
        means = torch.stack([_recurring_mean(white[cell > 0]) for cell in cells])
        residuals = unit(white - means[labels.cells]) * width**0.5
        ratios = (_recurring_covariance(residuals, cell) for cell in cells)
        maps = torch.stack([least_move(spreads[:, None] * r * spreads, spreads) for r in ratios])
        means = means * spreads
    return GaussianTransport(centre, axes, means, maps)


def least_move(covariance: Tensor, spreads: Tensor) -> Tensor:
    """The optimal transport from a centred Gaussian to one with these independent spreads."""
    return spreads[:, None] * matrix_power(spreads[:, None] * covariance * spreads, -0.5) * spreads


def _recurring_mean(white: Tensor) -> Tensor:
    """The mean, less the share of it that luck explains (James and Stein)."""
    mean = white.mean(dim=0)
    luck = white.shape[1] / len(white)
    return mean * (1 - luck / mean.square().sum().clamp(min=luck))


def _recurring_covariance(white: Tensor, cell: Tensor) -> Tensor:
    """The cell's covariance, with the variance along each axis measured on other rows.

    Matching the sample's covariance would write its noise into new rows, with the cell's sign.
    """
    contrast = cell / cell.mean() - 1
    folds = torch.randperm(len(white)).tensor_split(_FOLDS)
    parts = [white[fold].T * contrast[fold] @ white[fold] / len(white) for fold in folds]
    whole = torch.stack(parts).sum(dim=0)
    excess = white.new_zeros(len(whole))
    for part in parts:
        axes = torch.linalg.eigh(whole - part).eigenvectors
        excess += (part @ axes * axes).sum(dim=0)
    ratios = 1 + torch.tensor(isotonic_regression(excess.numpy()))
    axes = torch.linalg.eigh(whole).eigenvectors
    covariance: Tensor = axes * ratios.clamp(min=_SMALLEST_RATIO) @ axes.T
    return covariance
