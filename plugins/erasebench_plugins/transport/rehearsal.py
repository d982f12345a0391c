"""Judge a map on training rows that it was not fitted on."""

import torch
from torch import Tensor

from erasebench_plugins.transport.algebra import principal_axes, ridge, unit
from erasebench_plugins.transport.routing import Labels, tamed_squares

_SHARPNESSES = (2.0, 8.0)
_PENALTY = 0.3


def readable(z: Tensor, x: Tensor, labels: Labels, *, is_categorical: bool) -> float:
    """How well the best of a few regressions reads the concept from `z`, by leave-one-out.

    It is the mean correlation for classes, and the largest squared one for numbers.
    """
    z, targets = z - z.mean(dim=0), labels.columns
    variances, axes = principal_axes(z)
    if not len(variances):
        return 0.0
    white = z @ axes / variances.sqrt()
    # A column's size shows along the input's axes, which a rotation of the output must not hide.
    rebuilt = white @ (white.T @ x) / len(x)
    guesses = [ridge(tamed_squares(rebuilt), targets).left_out]
    for view in (z, z @ axes / (variances + 0.1 * variances.mean()).sqrt()):
        gaps = 1 - unit(view).float() @ unit(view).float().T
        guesses += [_kernel_ridge((-each * gaps).exp(), targets.float()) for each in _SHARPNESSES]
    found = torch.stack([_correlations(guess, targets) for guess in guesses]).clamp(min=0)
    return float(found.mean(dim=1).max() if is_categorical else found.max().square())


def _kernel_ridge(kernel: Tensor, targets: Tensor) -> Tensor:
    kernel.diagonal().add_(_PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    return targets - inverse @ targets / inverse.diagonal()[:, None]


def _correlations(guesses: Tensor, targets: Tensor) -> Tensor:
    return (unit((guesses - guesses.mean(dim=0)).T) * unit(targets.T)).sum(dim=1)


def kept(z: Tensor, x: Tensor, labels: Labels) -> float:
    """The share of cosine neighbours within a cell that survive, at all scales, above chance."""
    total = 0.0
    for cell in labels.members.T > 0:
        size = int(cell.sum())
        if size >= 4:
            worse = torch.maximum(_neighbour_ranks(x[cell]), _neighbour_ranks(z[cell]))
            counts = 2 ** torch.arange((size // 2).bit_length())
            shared = worse.flatten().bincount(minlength=size).cumsum(0)[counts - 1] / size / counts
            chance = counts / (size - 1)
            total += size * float(((shared - chance) / (1 - chance)).mean())
    return max(total / len(x), 0.0)


def _neighbour_ranks(rows: Tensor) -> Tensor:
    directions = unit(rows - rows.mean(dim=0))
    order = (-directions @ directions.T).fill_diagonal_(2).argsort(dim=1)
    return torch.empty_like(order).scatter_(1, order, torch.arange(len(rows)).expand_as(order))
