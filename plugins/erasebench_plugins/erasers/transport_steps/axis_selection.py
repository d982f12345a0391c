"""Step 3 of `transport`: keep fewer axes, and drop first those that cost least and leak most.

An axis is cheap to drop if the rows vary little along it. It leaks if the covariances of the groups
differ along it. A group is a class of the concept, or a cluster of its values.
"""

import torch
from torch import Tensor

from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept


def select_axes(rows: Tensor, concept: GroupedConcept, new_width: int) -> Tensor:
    """Return a matrix of shape (width, new_width) that maps rows to the directions worth keeping.

    Those are the directions with the least (1 + gap²) / variance. The gap is how much the groups'
    covariances differ along the direction, after whitening. A later step closes that gap, but the
    clusters that cause it leave finer traces in the same directions. If the rows span no more than
    `new_width` dimensions, their first `new_width` columns are kept.
    """
    n_rows, width = rows.shape
    directions = unit_length(rows)
    directions = directions - directions.mean(dim=0)
    variances, axes = leading_axes(directions)
    n_axes = len(variances)
    if new_width >= n_axes:
        return torch.eye(width, new_width, dtype=rows.dtype)

    # Few rows understate the small variances, and new rows would be blown up along those axes.
    variances = variances + variances.mean() * n_axes / n_rows
    stds = variances.sqrt()
    white = unit_length(directions @ axes / stds) * n_axes**0.5

    cost = _gap_cost(white, concept)
    cost_per_variance = cost / torch.outer(variances, variances).sqrt()
    cheapest = torch.linalg.eigh(cost_per_variance).eigenvectors[:, :new_width]
    white_basis = torch.linalg.qr(cheapest / stds[:, None]).Q

    # The coordinates in that basis are white. Rotate and scale them, so that distances between them
    # equal the distances between the rows' best linear reconstructions. That changes no
    # information.
    rotation, scales, _ = torch.linalg.svd(white_basis.T * stds, full_matrices=False)
    selection: Tensor = ((axes / stds) @ white_basis @ rotation) * scales
    return selection


def _gap_cost(white: Tensor, concept: GroupedConcept) -> Tensor:
    """Return the identity plus the mean of gap² over the groups, weighted by their sizes.

    A group's gap is its covariance minus the covariance of all the whitened rows.
    """
    n_rows, n_axes = white.shape
    group_masks = concept.one_hot.T > 0
    pooled_covariance = white.T @ white / n_rows
    # With few rows for each axis and group, most of a gap is sampling noise.
    shrinkage = 1 / (1 + (len(group_masks) - 1) * n_axes / n_rows)

    cost = torch.eye(n_axes, dtype=white.dtype)
    for in_group in group_masks:
        covariance = white[in_group].T @ white[in_group] / in_group.sum()
        gap = shrinkage * (covariance - pooled_covariance)
        share_of_rows = in_group.double().mean()
        cost += share_of_rows * gap @ gap
    return cost
