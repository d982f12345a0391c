"""Test whether groups of rows differ by more than chance, before `drop-in` corrects them.

A group is a class of the concept, or a cluster of its values.
"""

import torch
from torch import Tensor

#: A difference counts if it is larger than in all of this many samples under the null hypothesis.
NULL_DRAWS = 300
# A test has a matrix of all pairs of rows, so it uses at most this many.
_MOST_TESTED_ROWS = 2000


def sample_rows(
    rows: Tensor, one_hot: Tensor, limit: int = _MOST_TESTED_ROWS
) -> tuple[Tensor, Tensor]:
    """Return up to `limit` of the rows in random order, together with their one-hot groups."""
    chosen = torch.randperm(len(rows))[:limit]
    return rows[chosen], one_hot[chosen]


def groups_differ(similarities: Tensor, one_hot: Tensor) -> bool:
    """Return whether rows are more alike within their groups than under any of 300 shuffles.

    Args:
        similarities: a kernel matrix of shape (n_rows, n_rows). Its diagonal is ignored, and may be
            set to 0.
        one_hot: each row's group, of shape (n_rows, n_groups).
    """
    n_rows = len(similarities)
    similarities = similarities.float().fill_diagonal_(0)
    group_sizes = one_hot.sum(dim=0).clamp(min=1)
    contrasts = ((one_hot - one_hot.mean(dim=0)) / group_sizes.sqrt()).float()

    # The true order comes first. `shuffled` has the shape (n_rows, n_orders, n_groups).
    orders = [torch.arange(n_rows)] + [torch.randperm(n_rows) for _ in range(NULL_DRAWS)]
    shuffled = contrasts[torch.stack(orders, dim=1)]
    # The statistic of an order is the sum of cᵀKc over its groups' contrasts c.
    statistics = ((similarities @ shuffled.flatten(1)).view_as(shuffled) * shuffled).sum(dim=(0, 2))
    return bool(statistics[0] > statistics[1:].max())
