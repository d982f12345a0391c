"""The module in which `drop-in` stores its covariance step and its rotation step.

Both have a linear map for each group, which is a class of the concept or a cluster of its values.
"""

import torch
from torch import Tensor, nn


class LinearMaps(nn.Module):
    """A step that has a low-rank linear edit for each group, and mixes them by probability.

    The edit of group g is `rows @ reads[g] @ writes[g]`.

    Args:
        reads: a tensor of shape (n_groups, width, rank).
        writes: a tensor of shape (n_groups, rank, width).
    """

    #: The groups' matrices are joined, so that all edits take only two matrix products.
    read: Tensor
    write: Tensor

    def __init__(self, reads: Tensor, writes: Tensor):
        super().__init__()
        self.rank = reads.shape[2]
        self.register_buffer("read", reads.transpose(0, 1).flatten(1).contiguous())
        self.register_buffer("write", writes.flatten(0, 1).contiguous())

    def forward(self, rows: Tensor, group_probabilities: Tensor) -> Tensor:
        """Add to each row the groups' edits, weighted by its probability of each group."""
        coordinates = torch.unflatten(rows @ self.read, 1, (-1, self.rank))
        weighted = coordinates * group_probabilities.unsqueeze(2)
        return rows + weighted.flatten(1) @ self.write
