"""Remove the directions in which the cells' means differ."""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.evidence import DRAWS
from erasebench_plugins.erasers.transport_steps.algebra import principal_axes
from erasebench_plugins.erasers.transport_steps.linear import without
from erasebench_plugins.erasers.transport_steps.routing import Labels


class Shift(nn.Module):
    """Projects off `directions`, and subtracts what is then left of each cell's mean."""

    directions: Tensor
    means: Tensor

    def __init__(self, directions: Tensor, means: Tensor):
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("means", means)

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        return without(rows, self.directions) - chances @ self.means


def fit_shift(rows: Tensor, labels: Labels) -> Shift | None:
    """A projection needs no guess at the cell, but may take half the columns at most."""
    shifts = _real_shifts(rows, labels.columns)
    if not shifts.shape[1]:
        return None
    span = torch.linalg.svd(shifts, full_matrices=False).U
    directions, rest = span.tensor_split([rows.shape[1] // 2], dim=1)
    means = labels.members.T @ rows / labels.members.sum(dim=0)[:, None]
    # A direction of zeros keeps the buffer from being empty, which ONNX runtimes refuse.
    return Shift(nn.functional.pad(directions, (0, 1)), means @ rest @ rest.T)


def _real_shifts(rows: Tensor, columns: Tensor) -> Tensor:
    """Cov(rows, concept), for those mixtures of the concept's columns that stand out from luck."""
    variances, axes = principal_axes(rows)
    sizes, concept_axes = principal_axes(columns)
    if not len(variances):
        return axes
    shifts = rows.T @ columns @ concept_axes / sizes.sqrt() / len(rows)
    # Softly whitened, so that a shift along a narrow axis counts, and the narrowest add no noise.
    gains = (variances + variances.mean() * len(variances) / len(rows)) ** -0.5
    _, found, mixtures = torch.linalg.svd((axes * gains).T @ shifts, full_matrices=False)
    noise = (gains * (variances / len(rows)).sqrt())[:, None]
    luck = torch.linalg.svdvals(noise * torch.randn(DRAWS, len(variances), len(sizes))).max()
    real: Tensor = shifts @ mixtures[found > luck].T
    return real
