"""Judge a map on training rows that it was not fitted on."""

import torch
from torch import Tensor

from erasebench_plugins.transport.algebra import principal_axes, ridge, unit
from erasebench_plugins.transport.linear import without
from erasebench_plugins.transport.routing import Labels, tamed_squares

_SHARPNESSES = (2.0, 8.0)
_PENALTY = 0.3
_SMALLEST_CELL = 4


class Judge:
    """Compares outputs for the rows `x`, which the concept moves along the columns of `shifts`."""

    def __init__(self, x: Tensor, labels: Labels, shifts: Tensor, *, is_categorical: bool):
        self.labels, self.is_categorical = labels, is_categorical
        self.shapes = unit(without(x, shifts)) * x.shape[1] ** 0.5
        self.cells = [cell for cell in labels.members.T > 0 if cell.sum() >= _SMALLEST_CELL]
        self.ranks = [_neighbour_ranks(x[cell]) for cell in self.cells]
        self.at_first = max(self.readable(x), 1e-3)

    def merit(self, z: Tensor, strength: float) -> float:
        removed = max(1 - self.readable(z) / self.at_first, 1e-3)
        return float(self.kept(z) * removed**strength)

    def readable(self, z: Tensor) -> float:
        """How well the best of a few regressions reads the concept from `z`, by leave-one-out.

        It is R² for numbers. For classes it is the accuracy above chance that the correlation
        would give between two Gaussians.
        """
        z, targets = z - z.mean(dim=0), self.labels.columns
        variances, axes = principal_axes(z)
        if not len(variances):
            return 0.0
        white = z @ axes / variances.sqrt()
        # Back on the input's axes, so that turning the output cannot hide the size of a column.
        rebuilt = white @ (white.T @ self.shapes) / len(z)
        guesses = [ridge(tamed_squares(rebuilt), targets).left_out]
        for view in (z, z @ axes / (variances + 0.1 * variances.mean()).sqrt()):
            gaps = 1 - unit(view).float() @ unit(view).float().T
            guesses += [_kernel_ridge((-each * gaps).exp(), targets) for each in _SHARPNESSES]
        found = torch.stack([_correlations(guess, targets) for guess in guesses]).clamp(min=0)
        if not self.is_categorical:
            return float(found.max().square())
        best = found.mean(dim=1).max()
        return float(torch.erf(best / (2 * (1 - best.square()).clamp(min=1e-6)).sqrt()))

    def kept(self, z: Tensor) -> float:
        """The share of cosine neighbours in a cell that survive, at all scales, above chance."""
        total = 0.0
        for cell, ranks in zip(self.cells, self.ranks, strict=True):
            size, worse = len(ranks), torch.maximum(ranks, _neighbour_ranks(z[cell]))
            counts = 2 ** torch.arange((size // 2).bit_length())
            shared = worse.flatten().bincount(minlength=size).cumsum(0)[counts - 1] / size / counts
            chance = counts / (size - 1)
            total += size * float(((shared - chance) / (1 - chance)).mean())
        return max(total / len(z), 0.0)


def _kernel_ridge(kernel: Tensor, targets: Tensor) -> Tensor:
    kernel.diagonal().add_(_PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    return targets - inverse @ targets.float() / inverse.diagonal()[:, None]


def _correlations(guesses: Tensor, targets: Tensor) -> Tensor:
    return (unit((guesses - guesses.mean(dim=0)).T) * unit(targets.T)).sum(dim=1)


def _neighbour_ranks(rows: Tensor) -> Tensor:
    directions = unit(rows - rows.mean(dim=0))
    order = (-directions @ directions.T).fill_diagonal_(2).argsort(dim=1)
    return torch.empty_like(order).scatter_(1, order, torch.arange(len(rows)).expand_as(order))
