"""Step 2 of `drop-in`: move each group towards the common covariance.

A group is a class of the concept, or a cluster of its values. Each group gets the linear map of
Gaussian optimal transport. A large ridge on both covariances keeps that map close to the identity.
"""

import torch
from torch import Tensor

from erasebench_plugins.erasers.drop_in_steps.linear_maps import LinearMaps
from erasebench_plugins.erasers.drop_in_steps.permutation_test import groups_differ, sample_rows
from erasebench_plugins.erasers.linear.covariances import default_ridge, gaussian_transport_map
from erasebench_plugins.erasers.transport_steps.algebra import leading_axes

# The ranks of all groups' edits add up to at most this, so that more groups do not slow the map.
_TOTAL_RANK = 512


def fit_covariance_step(rows: Tensor, one_hot: Tensor, ridge: float | None) -> LinearMaps | None:
    """Fit the step, or return None if a permutation test finds no difference in covariance.

    Args:
        rows: rows in which each group has a mean of about 0, of shape (n_rows, width).
        one_hot: each row's group, of shape (n_rows, n_groups).
        ridge: is added to each covariance's diagonal, as a multiple of the columns' mean variance.
            With None, each group gets a default that is larger for a smaller group.
    """
    width = rows.shape[1]
    variances, axes = leading_axes(rows)
    if len(variances) == 0 or not _covariances_differ(rows, one_hot):
        return None

    # On the principal axes, the common covariance is diagonal.
    coordinates = rows @ axes
    identity = torch.eye(len(variances))
    edits = []
    for in_group in one_hot.T > 0:
        group_rows = coordinates[in_group]
        group_ridge = default_ridge(len(group_rows), width) if ridge is None else ridge
        ridge_matrix = group_ridge * variances.sum() / width * identity
        source = group_rows.T @ group_rows / len(group_rows) + ridge_matrix
        target = variances.diag() + ridge_matrix
        transport_map = torch.tensor(gaussian_transport_map(source.numpy(), target.numpy()))
        edits.append(transport_map - identity)
    return _truncate_edits(torch.stack(edits), axes)


def _truncate_edits(edits: Tensor, axes: Tensor) -> LinearMaps:
    """Keep the strongest eigenvectors of each group's edit, and return the edits as one step.

    An *edit* is a group's map minus the identity. `edits` has such a symmetric matrix for each
    group, in the coordinates of the columns of `axes`.
    """
    rank = _TOTAL_RANK // len(edits)
    eigenvalues, eigenvectors = torch.linalg.eigh(edits)
    strongest = eigenvalues.abs().argsort(dim=1, descending=True)[:, :rank]
    directions = axes @ eigenvectors.take_along_dim(strongest[:, None], dim=2)
    stretches = eigenvalues.take_along_dim(strongest, dim=1)
    return LinearMaps(reads=directions, writes=stretches[..., None] * directions.mT)


def _covariances_differ(rows: Tensor, one_hot: Tensor) -> bool:
    """Test on a sample of the rows whether the groups' covariances differ.

    The test's kernel is the squared inner product, which compares second moments.
    """
    rows, one_hot = sample_rows(rows, one_hot)
    # Each row is scaled to a length below 1, so that no outlier decides the test.
    squared_lengths = rows.square().sum(dim=1, keepdim=True)
    bounded = (rows / (squared_lengths + squared_lengths.mean() + 1e-30).sqrt()).float()
    return groups_differ((bounded @ bounded.T).square(), one_hot)
