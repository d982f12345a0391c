"""Step 3 of `drop-in`: rotate each group until its rows meet their counterparts in the others.

A group is a class of the concept, or a cluster of its values. Groups with equal means and
covariances can still be rotated against each other, as the recordings of two speakers are.

The method is Wasserstein Procrustes. It alternates between pairing rows across groups by optimal
transport, and rotating each group onto its partners.
"""

from itertools import combinations

import torch
from torch import Tensor

from erasebench_plugins.erasers.drop_in_steps.linear_maps import LinearMaps
from erasebench_plugins.erasers.drop_in_steps.permutation_test import sample_rows
from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length

_MOST_ROWS = 2400
# Rows are rotated only within the leading principal axes. Each axis needs some rows of a group.
_MOST_AXES = 48
_ROWS_PER_AXIS = 5
# Each axis is divided by this power of its variance. Full whitening would be 0.5.
_WHITENING = 0.25

_ROUNDS = 15
_SINKHORN_STEPS = 10
# The weight of the entropy in the optimal transport. The higher it is, the softer the pairing.
_TEMPERATURE = 0.1

# The rotations must bring new rows nearer to the other groups: by at least this share of their
# distance, and by at least this many standard errors.
_LEAST_REDUCTION = 0.03
_LEAST_STANDARD_ERRORS = 4


def fit_rotation_step(rows: Tensor, one_hot: Tensor) -> LinearMaps | None:
    """Fit the step, or return None if trial rotations do not align rows that they never saw.

    The centred rows have the shape (n_rows, width), and their one-hot groups (n_rows, n_groups).
    """
    rows, one_hot = sample_rows(rows, one_hot, limit=_MOST_ROWS)
    n_groups = one_hot.shape[1]
    median_group_size = int(one_hot.sum(dim=0).median())
    most_axes = min(_MOST_AXES, median_group_size // _ROWS_PER_AXIS)
    variances, axes = leading_axes(rows, limit=most_axes)
    if len(variances) < 2:
        return None

    gains = variances**-_WHITENING
    points = rows @ axes * gains
    groups = one_hot.argmax(dim=1)
    if not _rotations_help_new_rows(points, groups, n_groups):
        return None
    edits = _fit_rotations(points, groups, n_groups) - torch.eye(len(gains))
    to_points = axes * gains
    to_rows = (axes / gains).T
    return LinearMaps(reads=to_points.expand(n_groups, -1, -1), writes=edits @ to_rows)


def _fit_rotations(points: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Return an orthogonal matrix for each group that aligns it with the other groups.

    `groups` has each point's group. The result has the shape (n_groups, n_axes, n_axes).
    """
    group_points = [points[groups == group].float() for group in range(n_groups)]
    nonempty_groups = [group for group in range(n_groups) if len(group_points[group]) > 0]
    rotations = torch.eye(points.shape[1]).repeat(n_groups, 1, 1)
    for _ in range(_ROUNDS):
        rotated = [group_points[group] @ rotations[group] for group in range(n_groups)]
        # For each group, sum the products of its points with their partners in the other groups.
        # The small start value makes a group without partners keep its rotation.
        products = 1e-3 * rotations
        for a, b in combinations(nonempty_groups, 2):
            pairing = _sinkhorn_pairing(unit_length(rotated[a]) @ unit_length(rotated[b]).T)
            products[a] += group_points[a].T @ pairing @ rotated[b]
            products[b] += group_points[b].T @ pairing.T @ rotated[a]
        # The best rotation is the orthogonal factor of that sum (orthogonal Procrustes).
        U, _, Vt = torch.linalg.svd(products)
        rotations = U @ Vt
    return rotations.double()


def _sinkhorn_pairing(cosines: Tensor) -> Tensor:
    """Return a soft pairing of two sets of points, from the matrix of their cosines.

    It is the plan of entropic optimal transport. Each row of the result sums to 1, and its columns
    have nearly equal sums.
    """
    weights = (cosines / _TEMPERATURE).exp()
    row_factors = torch.ones(len(cosines))
    for _ in range(_SINKHORN_STEPS):
        column_factors = 1 / (row_factors @ weights)
        row_factors = 1 / (weights @ column_factors)
    return row_factors[:, None] * weights * column_factors


def _rotations_help_new_rows(points: Tensor, groups: Tensor, n_groups: int) -> bool:
    """Fit rotations on two thirds of the shuffled points, and test them on the last third.

    Return whether those points come clearly nearer to the other groups.
    """
    fitted, tested = torch.arange(len(points)).tensor_split([2 * len(points) // 3])
    rotations = _fit_rotations(points[fitted], groups[fitted], n_groups)
    new_points = points[tested]
    new_groups = groups[tested]
    rotated = torch.einsum("ri,rij->rj", new_points, rotations[new_groups])

    distances = _distances_to_other_groups(new_points, new_groups)
    reductions = distances - _distances_to_other_groups(rotated, new_groups)
    noise_level = _LEAST_STANDARD_ERRORS * reductions.std() / len(tested) ** 0.5
    return bool(reductions.mean() > max(noise_level, _LEAST_REDUCTION * distances.mean()))


def _distances_to_other_groups(points: Tensor, groups: Tensor) -> Tensor:
    """Return the cosine distance from each point to the nearest point of another group."""
    cosines = unit_length(points) @ unit_length(points).T
    is_same_group = groups[:, None] == groups
    return 1 - cosines.masked_fill(is_same_group, -1).amax(dim=1)
