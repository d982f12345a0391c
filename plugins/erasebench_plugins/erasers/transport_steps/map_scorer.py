"""Score a candidate map of `transport` on train rows that the map was not fitted on.

The eraser does not use the benchmark's audit for this. It has cheap measures of its own: a count of
the nearest neighbours that survive, and a few closed-form regressions that try to read the concept.
"""

import copy
from collections.abc import Iterator

import torch
from scipy.linalg import cholesky
from scipy.linalg.lapack import strtri
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.transport_steps.algebra import (
    capped_squares,
    fit_ridge,
    leading_axes,
    remove_directions,
    unit_length,
)
from erasebench_plugins.erasers.transport_steps.groups import group_concept

# The values of κ in the kernel exp(κ·(cosine − 1)), for kernel ridge regression and for votes.
_RIDGE_SHARPNESSES = (2.0, 8.0)
_VOTE_SHARPNESSES = (8.0, 16.0, 48.0)
_KERNEL_RIDGE_PENALTY = 0.3
# Neighbours are counted only in groups with at least this many scored rows.
_SMALLEST_GROUP = 4
_MOST_VOTERS = 3000
# The lower bound on the input's leakage, which is a divisor, and on the share of it that is
# removed.
_LOWER_BOUND = 1e-3


class MapScorer:
    """Measures how many neighbours a map keeps, and how much of the concept it removes.

    The first `n_scored` rows are new to the maps, and both measures are taken on them. The later
    rows are those that the maps were fitted on. Those serve only as *voters*: one of the predictors
    guesses a scored row's concept from the voters near it.

    Args:
        x: the centred rows, whose typical entry is 1.
        concept: their concept.
        n_scored: the number of rows to score.
        concept_directions: an orthonormal basis of Cov(x, concept), as columns.

    Attributes:
        x: the scored rows, followed by the voters.
    """

    def __init__(
        self, x: Tensor, concept: erasebench.Concept, n_scored: int, concept_directions: Tensor
    ):
        used_rows = slice(n_scored + _MOST_VOTERS)
        self.x = x[used_rows]
        self._n_scored = n_scored
        self._is_categorical = concept.kind == "categorical"

        grouped = group_concept(concept[used_rows])
        scored_labels, voter_labels = grouped.columns.tensor_split([n_scored])
        self._targets = scored_labels - scored_labels.mean(dim=0)
        self._voter_labels = voter_labels - voter_labels.mean(dim=0)

        scored = x[:n_scored]
        projected = remove_directions(scored, concept_directions)
        self._equally_long_inputs = unit_length(projected) * x.shape[1] ** 0.5

        # A group is a class of the concept, or a cluster of its values.
        group_masks = grouped.one_hot[:n_scored].T > 0
        self._group_masks = [mask for mask in group_masks if mask.sum() >= _SMALLEST_GROUP]
        self._input_ranks = [_neighbour_ranks(scored[mask]) for mask in self._group_masks]
        self._input_leakage = max(self._leakage(self.x), _LOWER_BOUND)

    def kept_and_removed(self, mapping: nn.Module) -> tuple[float, float]:
        """Return the share of neighbours that the map keeps, and of the concept that it removes."""
        z = copy.deepcopy(mapping).float()(self.x.float()).double()  # float32 is twice as fast.
        kept = self.neighbours_kept(z)
        removed = max(1 - self._leakage(z) / self._input_leakage, _LOWER_BOUND)
        return kept, removed

    def neighbours_kept(self, z: Tensor) -> float:
        """Return how many nearest neighbours survive in z, from 0 (chance) to 1 (all of them).

        z has an output for each row of `x`. Neighbours are sought by cosine, within a row's own
        group. The share is averaged over neighbourhoods of 1, 2, 4, ... rows, up to half the group.
        """
        scored = z[: self._n_scored]
        total = 0.0
        for mask, input_ranks in zip(self._group_masks, self._input_ranks, strict=True):
            size = len(input_ranks)
            ks = 2 ** torch.arange((size // 2).bit_length())
            # A row is among the k nearest both before and after if its worse rank is below k.
            worse_ranks = torch.maximum(input_ranks, _neighbour_ranks(scored[mask]))
            pairs_up_to_rank = worse_ranks.flatten().bincount(minlength=size).cumsum(0)
            shares_kept = pairs_up_to_rank[ks - 1] / size / ks
            chance = ks / (size - 1)
            total += size * float(((shares_kept - chance) / (1 - chance)).mean())
        return max(total / self._n_scored, 0.0)

    def _leakage(self, z: Tensor) -> float:
        """Return how well the best of a few predictors reads the concept from z, from 0 to 1.

        For numbers, it is the squared correlation of the best-predicted column. For classes, it is
        the accuracy above chance that the mean correlation would give between two Gaussians.
        """
        z = z - z[: self._n_scored].mean(dim=0)
        variances, axes = leading_axes(z[: self._n_scored])
        if len(variances) == 0:
            return 0.0

        # The shape is (n_predictors, n_scored, n_concept_columns).
        predictions = torch.stack(list(self._predictions(z, variances, axes)))
        predictions = predictions - predictions.mean(dim=1, keepdim=True)
        unit_targets = unit_length(self._targets.T)
        correlations = torch.stack(
            [(unit_length(columns.T) * unit_targets).sum(dim=1) for columns in predictions]
        ).clamp(min=0)

        if not self._is_categorical:
            return float(correlations.max().square())
        best = correlations.mean(dim=1).max()
        return float(torch.erf(best / (2 * (1 - best.square()).clamp(min=1e-6)).sqrt()))

    def _predictions(self, z: Tensor, variances: Tensor, axes: Tensor) -> Iterator[Tensor]:
        """Yield each predictor's guesses at the scored rows' concept.

        No guess uses the row's own label. z is centred, and `variances` and `axes` are the
        principal components of its scored rows.
        """
        # One regression reads the sizes of the input's columns, as rebuilt linearly from z. So
        # rotating the output cannot hide them.
        white = z[: self._n_scored] @ axes / variances.sqrt()
        rebuilt_inputs = white @ (white.T @ self._equally_long_inputs) / self._n_scored
        yield fit_ridge(capped_squares(rebuilt_inputs), self._targets).left_out_predictions

        softly_whitened = z @ axes / (variances + 0.1 * variances.mean()).sqrt()
        yield from self._kernel_predictions(z)
        yield from self._kernel_predictions(softly_whitened)

    def _kernel_predictions(self, z: Tensor) -> Iterator[Tensor]:
        """Yield the guesses of the predictors that work on the cosines between the rows of z."""
        scored, voters = unit_length(z).float().tensor_split([self._n_scored])

        cosines_minus_one = scored @ scored.T - 1
        for sharpness in _RIDGE_SHARPNESSES:
            yield _kernel_ridge_predictions((sharpness * cosines_minus_one).exp(), self._targets)

        # Traces that are spread thinly over many axes escape a regression. They do not escape a
        # plain sum of the other rows' labels, weighted by their squared cosines.
        squared_cosines = (cosines_minus_one + 1).square().fill_diagonal_(0)
        yield (squared_cosines @ self._targets.float()).double()

        below_nearest = scored @ voters.T
        below_nearest -= below_nearest.amax(dim=1, keepdim=True)
        weights = torch.empty_like(below_nearest)
        for sharpness in _VOTE_SHARPNESSES:
            # The lower bound avoids denormal numbers, which are very slow.
            torch.mul(below_nearest, sharpness, out=weights).clamp_(min=-60).exp_()
            vote = (
                weights @ self._voter_labels.float() / weights.sum(dim=1, keepdim=True)
            ).double()
            yield vote
            yield -vote  # A map that overshoots makes the vote reliably wrong, which also leaks.


def _kernel_ridge_predictions(kernel: Tensor, targets: Tensor) -> Tensor:
    """Return the leave-one-out predictions of kernel ridge regression. `kernel` is overwritten."""
    kernel.diagonal().add_(_KERNEL_RIDGE_PENALTY)
    # The kernel's inverse is RRᵀ for this R, which is found in half the time.
    factor = cholesky(kernel.numpy().T, overwrite_a=True, check_finite=False)
    R = torch.from_numpy(strtri(factor, overwrite_c=True)[0])
    diagonal_of_inverse = R.square().sum(dim=1, keepdim=True)
    return targets - R @ (R.T @ targets.float()) / diagonal_of_inverse


def _neighbour_ranks(rows: Tensor) -> Tensor:
    """Return the matrix whose entry (i, j) says how many other rows are nearer to i than j is.

    Nearness is the cosine between centred rows. Each row comes last among its own neighbours.
    """
    directions = unit_length(rows - rows.mean(dim=0))
    # Negated cosines are at most 1, so a 2 on the diagonal puts each row itself last.
    distances = (-directions @ directions.T).fill_diagonal_(2)
    nearest_first = torch.from_numpy(distances.numpy().argsort(axis=1))  # torch sorts more slowly.
    ranks = torch.arange(len(rows)).expand_as(nearest_first)
    return torch.empty_like(nearest_first).scatter_(1, nearest_first, ranks)
