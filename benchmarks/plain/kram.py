"""KRaM for classes, with the settings of its authors' code (Basu Roy Chowdhury et al. 2023)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array

_EPSILON_SQUARED, _BATCH_SIZE = 0.5, 200


def fit(X: Array, labels: Array, lam: float, epochs: int) -> Callable[[Array], Array]:
    x, a, d = torch.tensor(X, dtype=torch.float32), torch.tensor(labels), X.shape[1]
    network = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)
    for _ in range(epochs):
        for rows in torch.split(torch.randperm(len(x)), _BATCH_SIZE):
            z = nn.functional.layer_norm(network(x[rows]), (d,))
            K = a[rows, None] == a[rows]
            loss = lam * (_rate(z) - _rate(x[rows])).abs() - _kernel_rate(z, K)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
    return lambda rows: network(torch.tensor(rows, dtype=torch.float32)).detach().numpy()


def _rate(Z: Tensor) -> Tensor:
    n, d = Z.shape
    return torch.logdet(torch.eye(d) + d / (n * _EPSILON_SQUARED) * Z.T @ Z) / 2


def _kernel_rate(Z: Tensor, K: Tensor) -> Tensor:
    n, d = Z.shape
    return torch.logdet(torch.eye(n) + n / (d * _EPSILON_SQUARED) * (Z @ Z.T) * K) / 2
