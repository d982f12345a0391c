"""A linear edit for each cell."""

import torch
from torch import Tensor, nn


class LinearMaps(nn.Module):
    """Cell c adds rows @ reads[c] @ writes[c]. A row's chances weigh the cells' edits."""

    read: Tensor
    write: Tensor

    def __init__(self, reads: Tensor, writes: Tensor):
        super().__init__()
        self.rank = reads.shape[2]
        self.register_buffer("read", reads.transpose(0, 1).flatten(1).contiguous())
        self.register_buffer("write", writes.flatten(0, 1).contiguous())

    def forward(self, rows: Tensor, chances: Tensor) -> Tensor:
        along = torch.unflatten(rows @ self.read, 1, (-1, self.rank)) * chances.unsqueeze(2)
        return rows + along.flatten(1) @ self.write
