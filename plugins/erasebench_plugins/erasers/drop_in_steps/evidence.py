"""Tell a real difference between cells from what luck would give."""

import torch
from torch import Tensor

#: A difference counts if it exceeds that of so many draws without one.
DRAWS = 300
_MOST_ROWS = 2000


def sample(rows: Tensor, members: Tensor, most: int = _MOST_ROWS) -> tuple[Tensor, Tensor]:
    chosen = torch.randperm(len(rows))[:most]
    return rows[chosen], members[chosen]


def cells_differ(kernel: Tensor, members: Tensor) -> bool:
    """A permutation test of whether rows are more alike within their cells than between them."""
    kernel = kernel.float().fill_diagonal_(0)
    contrasts = ((members - members.mean(dim=0)) / members.sum(dim=0).clamp(min=1).sqrt()).float()
    orders = [torch.arange(len(kernel)), *(torch.randperm(len(kernel)) for _ in range(DRAWS))]
    dealt = contrasts[torch.stack(orders, dim=1)]
    likeness = ((kernel @ dealt.flatten(1)).view_as(dealt) * dealt).sum(dim=(0, 2))
    return bool(likeness[0] > likeness[1:].max())
