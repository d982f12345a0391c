"""Move rows out of their own cell's clusters, and towards those of all cells."""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, unit
from erasebench_plugins.erasers.transport_steps.routing import Labels

_MOST_AXES = 384
_MOST_ANCHORS = 8000
_MOST_STEPS = 16
_STEP_SIZE = 0.9
_BLOCK_ROWS = 256


class KernelFlow(nn.Module):
    """Steps along the mean shift of all cells, less that of the row's own cell.

    A mean shift estimates the gradient of a log density, so this descends the log odds of the
    row's cell. `anchors` holds the training rows before each step, sorted by cell.
    """

    into: Tensor
    back: Tensor
    anchors: Tensor

    def __init__(self, into: Tensor, back: Tensor, sizes: list[int], sharpness: float):
        super().__init__()
        self.register_buffer("into", into)
        self.register_buffer("back", back)
        self.register_buffer("anchors", into.new_zeros(0))
        self.sizes = sizes
        self.sharpness = sharpness

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        start = rows @ self.into
        points = unit(start)
        for anchors in self.anchors:
            points = self.step(points, chances, anchors.to(points))
        return unit(rows + (points * start.norm(dim=1, keepdim=True) - start) @ self.back)

    def step(self, points: Tensor, chances: Tensor, anchors: Tensor) -> Tensor:
        pulls = chances.new_tensor(self.sizes) / sum(self.sizes) - chances
        cells, moved = anchors.split(self.sizes), []  # type: ignore[no-untyped-call]
        # An exported graph takes any number of rows, and so cannot hold a loop over them.
        blocks = (
            zip(torch.split(points, _BLOCK_ROWS), torch.split(pulls, _BLOCK_ROWS), strict=True)
            if not torch.compiler.is_compiling()
            else [(points, pulls)]
        )
        for block, pull in blocks:
            shifts = torch.stack([self._mean_shift(block, cell) for cell in cells], dim=1)
            moved.append(unit(block + _STEP_SIZE * (pull[:, :, None] * shifts).sum(dim=1)))
        return torch.cat(moved)

    def _mean_shift(self, points: Tensor, anchors: Tensor) -> Tensor:
        gaps = torch.addmm(points.new_ones(()), points, anchors.T, alpha=-1).clamp_(min=0)
        # The factor gives a row no weight at its own place, so anchors move as new rows do.
        weights = (gaps * -self.sharpness).exp_() * gaps
        return weights @ anchors / (weights.sum(dim=1, keepdim=True) + 1e-5)


def fit_flow(rows: Tensor, labels: Labels, chances: Tensor) -> KernelFlow:
    variances, axes = (each[..., :_MOST_AXES] for each in principal_axes(rows))
    # Half whitened: small axes count too, yet the large ones, which hold most clusters, count more.
    gains, spreads = variances**-0.25, variances.sqrt()
    dimensions = float(spreads.sum().square() / variances.sum().clamp(min=1e-12))
    chosen = torch.randperm(len(rows))[:_MOST_ANCHORS]
    chosen = chosen[labels.cells[chosen].argsort(stable=True)]
    sizes = labels.cells[chosen].bincount(minlength=chances.shape[1]).tolist()
    # More steps and a sharper kernel follow finer detail, which with few rows is only noise.
    plenty = len(chosen) / rows.shape[1]
    steps, sharpness = min(_MOST_STEPS, 1 + round(plenty**0.5)), min(plenty, 256) ** (1 / 6) / 2
    flow = KernelFlow(axes * gains, (axes / gains).T, sizes, sharpness * dimensions**0.5)
    path, chances = [unit(rows[chosen] @ flow.into).float()], chances[chosen].float()
    while len(path) < steps:
        path.append(flow.step(path[-1], chances, path[-1]))
    flow.anchors = torch.stack(path)
    return flow
