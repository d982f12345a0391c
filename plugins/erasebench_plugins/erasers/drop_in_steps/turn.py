"""Turn each cell until its rows meet their counterparts, as in Wasserstein Procrustes.

Cells with equal moments can still be rotated against each other, as speakers are.
"""

from itertools import combinations

import torch
from torch import Tensor

from erasebench_plugins.erasers.drop_in_steps.evidence import sample
from erasebench_plugins.erasers.drop_in_steps.linear_maps import LinearMaps
from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, unit

_MOST_AXES, _ROWS_PER_AXIS, _MOST_ROWS = 48, 5, 2400
_ROUNDS, _SINKHORN_STEPS = 15, 10
_SOFTNESS = 0.1
_WHITENING = 0.25
# The least share of the gap to the nearest row of another cell that a turn must close in new rows.
_LEAST_GAIN, _LEAST_STANDARD_ERRORS = 0.03, 4


def fit_turn(rows: Tensor, members: Tensor) -> LinearMaps | None:
    rows, members = sample(rows, members, _MOST_ROWS)
    count = min(_MOST_AXES, int(members.sum(dim=0).median()) // _ROWS_PER_AXIS)
    variances, axes = (each[..., :count] for each in principal_axes(rows))
    if len(variances) < 2:
        return None
    gains = variances**-_WHITENING
    points, cells = rows @ axes * gains, members.argmax(dim=1)
    if not _helps_new_rows(points, cells, members.shape[1]):
        return None
    edits = _rotations(points, cells, members.shape[1]) - torch.eye(len(gains))
    return LinearMaps((axes * gains).expand(len(edits), -1, -1), edits @ (axes / gains).T)


def _rotations(points: Tensor, cells: Tensor, count: int) -> Tensor:
    """Pair rows across cells by optimal transport, rotate them onto their partners, and repeat."""
    parts = [points[cells == cell].float() for cell in range(count)]
    rotations = torch.eye(points.shape[1]).repeat(count, 1, 1)
    for _ in range(_ROUNDS):
        turned = [part @ rotation for part, rotation in zip(parts, rotations, strict=True)]
        agreement = 1e-3 * rotations  # A cell without partners stays.
        for a, b in combinations([cell for cell in range(count) if len(parts[cell])], 2):
            pairs = _pairing(unit(turned[a]) @ unit(turned[b]).T)
            agreement[a] += parts[a].T @ pairs @ turned[b]
            agreement[b] += parts[b].T @ pairs.T @ turned[a]
        u, _, v = torch.linalg.svd(agreement)
        rotations = u @ v
    return rotations.double()


def _pairing(cosines: Tensor) -> Tensor:
    weights, rows = (cosines / _SOFTNESS).exp(), torch.ones(len(cosines))
    for _ in range(_SINKHORN_STEPS):
        columns = 1 / (rows @ weights)
        rows = 1 / (weights @ columns)
    return rows[:, None] * weights * columns


def _helps_new_rows(points: Tensor, cells: Tensor, count: int) -> bool:
    fitted, new = torch.arange(len(points)).tensor_split([2 * len(points) // 3])
    rotations = _rotations(points[fitted], cells[fitted], count)
    points, cells = points[new], cells[new]
    turned = torch.einsum("ri,rij->rj", points, rotations[cells])
    before, after = (_gaps(each, cells) for each in (points, turned))
    luck = _LEAST_STANDARD_ERRORS * (before - after).std() / len(new) ** 0.5
    return bool((before - after).mean() > max(luck, _LEAST_GAIN * before.mean()))


def _gaps(points: Tensor, cells: Tensor) -> Tensor:
    """From each row to the nearest one of another cell."""
    cosines = (unit(points) @ unit(points).T).masked_fill(cells[:, None] == cells, -1)
    return 1 - cosines.amax(dim=1)
