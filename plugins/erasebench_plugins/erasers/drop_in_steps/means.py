"""Step 1 of `drop-in`: remove the directions in which the groups' means differ.

A group is a class of the concept, or a cluster of its values.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.permutation_test import NULL_DRAWS
from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, remove_directions
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept


class Shift(nn.Module):
    """A step that projects off some directions, and subtracts what is left of each group's mean."""

    #: Orthonormal columns of shape (width, n_directions), and a last column of zeros.
    directions: Tensor
    #: What is left of each group's mean, of shape (n_groups, width).
    means: Tensor

    def __init__(self, directions: Tensor, means: Tensor):
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("means", means)

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Return the corrected rows. The probabilities have a column for each group."""
        return remove_directions(rows, self.directions) - group_probabilities @ self.means


def fit_mean_step(rows: Tensor, concept: GroupedConcept) -> Shift | None:
    """Fit the step on centred rows, or return None if no difference in means stands out.

    Projecting off a direction is the safer correction, since it needs no guess at the row's group.
    But it is allowed to remove at most half of the dimensions. In any further directions, each
    group's mean is subtracted instead.
    """
    shifts = _significant_shifts(rows, concept.columns)
    if shifts.shape[1] == 0:
        return None
    basis = torch.linalg.svd(shifts, full_matrices=False).U
    to_project, to_subtract = basis.tensor_split([rows.shape[1] // 2], dim=1)
    one_hot = concept.one_hot
    group_means = one_hot.T @ rows / one_hot.sum(dim=0)[:, None]
    # A column of zeros keeps the buffer from being empty, which ONNX runtimes refuse.
    directions = nn.functional.pad(to_project, (0, 1))
    return Shift(directions, means=group_means @ to_subtract @ to_subtract.T)


def _significant_shifts(rows: Tensor, labels: Tensor) -> Tensor:
    """Return the part of Cov(rows, labels) that exceeds noise, of shape (width, n_shifts).

    `labels` is the concept as columns. Each column of the result is the rows' covariance with one
    combination of the labels' columns. A combination counts if its singular value exceeds the
    largest that any of 300 samples of pure noise gives.
    """
    n_rows = len(rows)
    variances, axes = leading_axes(rows)
    label_variances, label_axes = leading_axes(labels)
    if len(variances) == 0:
        return axes  # The rows do not vary, so this matrix has no columns.
    # This is the rows' covariance with the whitened labels.
    shifts = rows.T @ labels @ label_axes / label_variances.sqrt() / n_rows

    # The rows are softly whitened: a shift along a narrow axis counts, but the narrowest axes do
    # not add noise.
    gains = (variances + variances.mean() * len(variances) / n_rows) ** -0.5
    white_shifts = (axes * gains).T @ shifts
    _, singular_values, combinations = torch.linalg.svd(white_shifts, full_matrices=False)

    standard_errors = (gains * (variances / n_rows).sqrt())[:, None]
    noise = standard_errors * torch.randn(NULL_DRAWS, len(variances), len(label_variances))
    threshold = torch.linalg.svdvals(noise).max()
    significant: Tensor = shifts @ combinations[singular_values > threshold].T
    return significant
