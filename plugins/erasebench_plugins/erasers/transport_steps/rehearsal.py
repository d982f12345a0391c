"""Judge a map on training rows that it was not fitted on."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, ridge, unit
from erasebench_plugins.erasers.transport_steps.linear import without
from erasebench_plugins.erasers.transport_steps.routing import labels_of, tamed_squares

_RIDGE_SHARPNESSES, _VOTE_SHARPNESSES = (2.0, 8.0), (8.0, 16.0, 48.0)
_PENALTY = 0.3
_SMALLEST_CELL = 4
_MOST_VOTERS = 3000


class Judge:
    """Compares maps on the first `count` rows, which are new to them. They were fitted on the rest.

    `shifts` are the directions along which the concept moves rows.
    """

    def __init__(self, x: Tensor, concept: erasebench.Concept, count: int, shifts: Tensor):
        rows = slice(count + _MOST_VOTERS)
        self.x, self.count, self.is_categorical = x[rows], count, concept.kind == "categorical"
        labels, new = labels_of(concept[rows]), x[:count]
        self.targets, self.votes = (
            each - each.mean(dim=0) for each in labels.columns.tensor_split([count])
        )
        self.shapes = unit(without(new, shifts)) * x.shape[1] ** 0.5
        self.cells = [each for each in labels.members[:count].T > 0 if each.sum() >= _SMALLEST_CELL]
        self.ranks = [_neighbour_ranks(new[cell]) for cell in self.cells]
        self.at_first = max(self.readable(self.x), 1e-3)

    def kept_and_removed(self, erase: nn.Module) -> tuple[float, float]:
        """The shares of the neighbours that the map keeps, and of the concept that it removes."""
        z = copy.deepcopy(erase).float()(self.x.float()).double()  # Twice as fast.
        return self.kept(z), max(1 - self.readable(z) / self.at_first, 1e-3)

    def readable(self, z: Tensor) -> float:
        """How well the best of a few regressions reads the concept of the new rows.

        It is R² for numbers. For classes it is the accuracy above chance that the correlation
        would give between two Gaussians.
        """
        z = z - z[: self.count].mean(dim=0)
        variances, axes = principal_axes(z[: self.count])
        if not len(variances):
            return 0.0
        guesses = torch.stack([*self._guesses(z, variances, axes)])
        guesses = (guesses - guesses.mean(dim=1, keepdim=True)).transpose(1, 2)
        found = torch.stack([(unit(each) * unit(self.targets.T)).sum(dim=1) for each in guesses])
        found = found.clamp(min=0)
        if not self.is_categorical:
            return float(found.max().square())
        best = found.mean(dim=1).max()
        return float(torch.erf(best / (2 * (1 - best.square()).clamp(min=1e-6)).sqrt()))

    def _guesses(self, z: Tensor, variances: Tensor, axes: Tensor) -> Iterator[Tensor]:
        white = z[: self.count] @ axes / variances.sqrt()
        # Back on the input's axes, so that turning the output cannot hide the size of a column.
        rebuilt = white @ (white.T @ self.shapes) / self.count
        yield ridge(tamed_squares(rebuilt), self.targets).left_out
        for view in (z, z @ axes / (variances + 0.1 * variances.mean()).sqrt()):
            new, old = unit(view).float().tensor_split([self.count])
            among_new, to_old = new @ new.T - 1, new @ old.T
            for sharpness in _RIDGE_SHARPNESSES:
                yield _kernel_ridge((sharpness * among_new).exp(), self.targets)
            # Leftovers spread thinly over many axes escape a regression, but not a plain sum.
            yield ((among_new + 1).square().fill_diagonal_(0) @ self.targets.float()).double()
            for sharpness in _VOTE_SHARPNESSES:
                # The floor avoids subnormal numbers, which are very slow.
                weights = (sharpness * (to_old - 1)).clamp_(min=-60).softmax(dim=1)
                vote = (weights @ self.votes.float()).double()
                yield from (vote, -vote)  # A map that overshoots makes the vote reliably wrong.

    def kept(self, z: Tensor) -> float:
        """The share of cosine neighbours in a cell that survive, at all scales, above chance."""
        total, new = 0.0, z[: self.count]
        for cell, ranks in zip(self.cells, self.ranks, strict=True):
            size, worse = len(ranks), torch.maximum(ranks, _neighbour_ranks(new[cell]))
            counts = 2 ** torch.arange((size // 2).bit_length())
            shared = worse.flatten().bincount(minlength=size).cumsum(0)[counts - 1] / size / counts
            chance = counts / (size - 1)
            total += size * float(((shared - chance) / (1 - chance)).mean())
        return max(total / self.count, 0.0)


def _kernel_ridge(kernel: Tensor, targets: Tensor) -> Tensor:
    """Each row's prediction from a fit without it."""
    kernel.diagonal().add_(_PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    return targets - inverse @ targets.float() / inverse.diagonal()[:, None]


def _neighbour_ranks(rows: Tensor) -> Tensor:
    directions = unit(rows - rows.mean(dim=0))
    order = (-directions @ directions.T).fill_diagonal_(2).argsort(dim=1)
    return torch.empty_like(order).scatter_(1, order, torch.arange(len(rows)).expand_as(order))
