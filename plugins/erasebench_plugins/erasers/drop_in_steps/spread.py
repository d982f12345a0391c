"""Move each cell towards the common covariance."""

import torch
from torch import Tensor

from erasebench_plugins.erasers.drop_in_steps.evidence import cells_differ, sample
from erasebench_plugins.erasers.drop_in_steps.linear_maps import LinearMaps
from erasebench_plugins.erasers.linear.covariances import gaussian_map, ridge_for
from erasebench_plugins.erasers.transport_steps.algebra import principal_axes

# The cells' edits share this rank, so that the time of a transform does not grow with their number.
_TOTAL_RANK = 512


def fit_spread(rows: Tensor, members: Tensor, ridge: float | None) -> LinearMaps | None:
    """Gaussian optimal transport between covariances with `ridge` × the mean variance added."""
    variances, axes = principal_axes(rows)
    if not len(variances) or not _covariances_differ(*sample(rows, members)):
        return None
    along, identity, edits = rows @ axes, torch.eye(len(variances)), []
    for cell in members.T > 0:
        own = along[cell]
        share = ridge_for(len(own), rows.shape[1]) if ridge is None else ridge
        added = share * variances.sum() / rows.shape[1] * identity
        source, target = own.T @ own / len(own) + added, variances.diag() + added
        edits.append(torch.tensor(gaussian_map(source.numpy(), target.numpy())) - identity)
    stretches, directions = torch.linalg.eigh(torch.stack(edits))
    largest = stretches.abs().argsort(dim=1, descending=True)[:, : _TOTAL_RANK // len(edits)]
    reads = axes @ directions.take_along_dim(largest[:, None], dim=2)
    return LinearMaps(reads, stretches.take_along_dim(largest, dim=1)[..., None] * reads.mT)


def _covariances_differ(rows: Tensor, members: Tensor) -> bool:
    squares = rows.square().sum(dim=1, keepdim=True)
    tamed = (rows / (squares + squares.mean() + 1e-30).sqrt()).float()  # No wild row decides.
    return cells_differ((tamed @ tamed.T).square(), members)
