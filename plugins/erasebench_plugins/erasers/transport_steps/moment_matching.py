"""Step 4 of `transport`: move each group to the common mean and covariance.

A group is a class of the concept, or a cluster of its values. The rows are scaled to length 1, and
each group gets the affine map of Gaussian optimal transport. The group's mean and covariance are
shrunk first, so that a difference counts only as far as it would recur in new rows.
"""

import torch
from sklearn.isotonic import isotonic_regression
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import (
    leading_axes,
    matrix_power,
    unit_length,
)
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept

_FOLDS = 5
# Rows are moved only within this many leading principal axes.
_MOST_AXES = 256
# The lower bound on a group's variance along any axis, as a share of the common variance.
_SMALLEST_RATIO = 0.05


class GaussianTransport(nn.Module):
    """A step that has an affine map for each group, and mixes them by a row's probabilities."""

    #: The mean of the unit-length rows, of shape (width,).
    centre: Tensor
    #: The orthonormal axes within which rows move, of shape (width, n_axes).
    axes: Tensor
    #: Each group's mean on those axes, of shape (n_groups, n_axes).
    means: Tensor
    #: Each group's map to the common covariance, of shape (n_groups, n_axes, n_axes).
    maps: Tensor

    def __init__(self, centre: Tensor, axes: Tensor, means: Tensor, maps: Tensor):
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("axes", axes)
        self.register_buffer("means", means)
        self.register_buffer("maps", maps)

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the moved rows, with length 1. The probabilities have a column for each group."""
        rows = unit_length(rows) - self.centre
        coordinates = rows @ self.axes
        # The edit is the weighted mean of the groups' outputs, minus the input.
        edit = -coordinates
        for probability, mean, T in zip(group_probabilities.T, self.means, self.maps, strict=True):
            edit = edit + probability[:, None] * ((coordinates - mean) @ T)
        return unit_length(rows + edit @ self.axes.T)


def fit_gaussian_transport(rows: Tensor, concept: GroupedConcept) -> GaussianTransport:
    """Estimate each group's mean and covariance in the unit-length rows, and build the step."""
    rows = unit_length(rows)
    centre = rows.mean(dim=0)
    rows = rows - centre
    variances, axes = leading_axes(rows, limit=_MOST_AXES)
    n_axes = len(variances)
    indicators = concept.one_hot.T  # A row of zeros and ones for each group.
    if n_axes == 0:  # The rows do not vary, so there is nothing to move.
        n_groups = len(indicators)
        return GaussianTransport(
            centre, axes, means=rows.new_zeros(n_groups, 0), maps=rows.new_zeros(n_groups, 0, 0)
        )

    # Both moments are estimated on whitened rows, where the common covariance is the identity.
    stds = variances.sqrt()
    white = rows @ axes / stds
    white_means = torch.stack([_shrunk_mean(white[indicator > 0]) for indicator in indicators])
    residuals = unit_length(white - white_means[concept.groups]) * n_axes**0.5
    maps = []
    for indicator in indicators:
        white_covariance = _cross_validated_covariance(residuals, indicator)
        maps.append(transport_to_diagonal(stds[:, None] * white_covariance * stds, stds))
    return GaussianTransport(centre, axes, means=white_means * stds, maps=torch.stack(maps))


def transport_to_diagonal(covariance: Tensor, stds: Tensor) -> Tensor:
    """Return the optimal transport map from a centred Gaussian to one with independent columns.

    With C for the source's `covariance` and S = diag(stds), the map is S(SCS)^(−1/2)S. It gives the
    rows the covariance S², and moves them less than any other map that does.
    """
    return stds[:, None] * matrix_power(stds[:, None] * covariance * stds, -0.5) * stds


def _shrunk_mean(white: Tensor) -> Tensor:
    """Return the mean of whitened rows, shrunk towards 0 by the James-Stein rule."""
    n_rows, width = white.shape
    mean = white.mean(dim=0)
    noise = width / n_rows  # The expected squared length of the mean, if the true mean is 0.
    return mean * (1 - noise / mean.square().sum().clamp(min=noise))


def _cross_validated_covariance(white: Tensor, indicator: Tensor) -> Tensor:
    """Estimate one group's covariance, with eigenvalues that are measured by cross-validation.

    The sample's own eigenvalues are too far apart. Matching them would write the sample's noise
    into new rows, in a way that depends on their group and so reveals the group.

    Args:
        white: the rows of all groups, whose covariance is about the identity.
        indicator: 1 for each row of this group, and 0 for the others.
    """
    # With these weights, Σ weight·xxᵀ/n is the group's covariance minus the covariance of all rows.
    weights = indicator / indicator.mean() - 1
    folds = torch.randperm(len(white)).tensor_split(_FOLDS)
    fold_differences = [
        (white[fold].T * weights[fold]) @ white[fold] / len(white) for fold in folds
    ]
    difference = torch.stack(fold_differences).sum(dim=0)

    # Each fold measures the group's excess variance along the eigenvectors from the other folds.
    excess_variances = white.new_zeros(len(difference))
    for fold_difference in fold_differences:
        axes = torch.linalg.eigh(difference - fold_difference).eigenvectors
        excess_variances += (fold_difference @ axes * axes).sum(dim=0)

    # Eigenvectors come in rising order, so the variances along them are made to rise too.
    variances = 1 + torch.tensor(isotonic_regression(excess_variances.numpy()))
    axes = torch.linalg.eigh(difference).eigenvectors
    covariance: Tensor = (axes * variances.clamp(min=_SMALLEST_RATIO)) @ axes.T
    return covariance
