"""Move rows out of their own cell's clusters, and towards those of all cells."""

import warnings

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.evidence import cells_differ, sample
from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, unit

_MOST_AXES, _MOST_CENTRES, _MOST_ROWS = 256, 192, 20_000
_ROWS_PER_CENTRE = 16
#: A smaller cluster joins its neighbours, since its centre would give its rows away.
FEWEST_ROWS = 5
_STEP_SIZE = 0.9
_SHARPNESS = 0.8
_WHITENING = 0.25


class ClusterStep(nn.Module):
    """Steps along the mean shift of all cells, less that of the row's own cell."""

    centres: Tensor
    #: For each centre and cell: the number of the cell's rows that it is the mean of.
    sizes: Tensor

    def __init__(self, centres: Tensor, sizes: Tensor, sharpness: float):
        super().__init__()
        self.register_buffer("centres", centres)
        self.register_buffer("sizes", sizes)
        self.sharpness = sharpness

    def forward(self, points: Tensor, chances: Tensor) -> Tensor:
        counts = self.sizes.sum(dim=0)
        chances = chances * counts.sign()  # A cell too small for a centre neither moves nor pulls.
        pulls = chances.sum(dim=1, keepdim=True) * counts / counts.sum() - chances
        nearness = (self.sharpness * points @ self.centres.T).exp()
        weights = nearness * ((pulls / (nearness @ self.sizes + 1e-30)) @ self.sizes.T)
        return unit(points + _STEP_SIZE * weights @ self.centres)


class ClusterFlow(nn.Module):
    """Takes its steps on half-whitened rows of length 1, and gives each row its length back."""

    into: Tensor
    back: Tensor

    def __init__(self, into: Tensor, back: Tensor, steps: list[ClusterStep]):
        super().__init__()
        self.register_buffer("into", into)
        self.register_buffer("back", back)
        self.steps = nn.ModuleList(steps)

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        start = rows @ self.into
        points = unit(start)
        for step in self.steps:
            points = step(points, chances)
        edits: Tensor = (points * start.norm(dim=1, keepdim=True) - start) @ self.back
        return rows + edits


def fit_flow(rows: Tensor, members: Tensor, chances: Tensor, rounds: int) -> ClusterFlow | None:
    """It stops once the cells can no longer be told apart, since further steps would overshoot."""
    chosen = torch.randperm(len(rows))[:_MOST_ROWS]
    rows, members, chances = rows[chosen], members[chosen], chances[chosen]
    if not rounds or (members.sum(dim=0) >= FEWEST_ROWS).sum() < 2:
        return None
    variances, axes = (each[..., :_MOST_AXES] for each in principal_axes(rows))
    if len(variances) < 2:
        return None
    gains = variances**-_WHITENING
    sharpness = _SHARPNESS * float(variances.sqrt().sum() / variances.sum().sqrt())
    points, steps = unit(rows @ axes * gains), list[ClusterStep]()
    while len(steps) < rounds and _clusters_differ(*sample(points, members), sharpness):
        steps.append(ClusterStep(*_centres(points, members), sharpness))
        points = steps[-1](points, chances)
    return ClusterFlow(axes * gains, (axes / gains).T, steps) if steps else None


def _clusters_differ(points: Tensor, members: Tensor, sharpness: float) -> bool:
    kernel = (sharpness * (points.float() @ points.float().T - 1)).exp().fill_diagonal_(0)
    # Each row gets one vote, or a few near-copies would decide.
    return cells_differ(kernel / (kernel.sum(dim=1, keepdim=True) + 1e-30), members)


def _centres(points: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    rows_per_centre = max(_ROWS_PER_CENTRE, len(points) // _MOST_CENTRES)
    centres, sizes = [], []
    for cell, one_hot in zip(members.T > 0, torch.eye(members.shape[1]), strict=True):
        if len(own := points[cell]) >= FEWEST_ROWS:
            clusters = _clusters(own, max(len(own) // rows_per_centre, 1))
            centres.append(clusters.T @ own / clusters.sum(dim=0)[:, None])
            sizes.append(clusters.sum(dim=0)[:, None] * one_hot)
    return torch.cat(centres), torch.cat(sizes)


def _clusters(points: Tensor, count: int) -> Tensor:
    """One-hot. The mean cluster is large enough, so some always remain."""
    model = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # Of fewer distinct rows than clusters.
        distances = torch.tensor(model.fit_transform(points.numpy()))
    large = distances.argmin(dim=1).bincount(minlength=count) >= FEWEST_ROWS
    return nn.functional.one_hot(distances[:, large].argmin(dim=1)).double()
