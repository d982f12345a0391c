"""Train a bare network of three layers, which is the least that any neural eraser must do."""

import torch
from torch import nn

from erasebench.arrays import Array

_BATCH_SIZE = 200


def fit(X: Array, epochs: int) -> nn.Module:
    """Return a network as wide as the rows, which was trained by Adam to give them back."""
    x = torch.tensor(X)
    d = X.shape[1]
    network = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(epochs):
        for rows in torch.split(torch.randperm(len(x)), _BATCH_SIZE):
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.mse_loss(network(x[rows]), x[rows]))
            optimiser.step()
    return network.requires_grad_(False)
