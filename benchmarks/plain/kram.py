"""KRaM for classes, with the settings of its authors' code (Basu Roy Chowdhury et al. 2023)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array

_EPSILON_SQUARED = 0.5
_BATCH_SIZE = 200


def fit(X: Array, labels: Array, lam: float, epochs: int) -> Callable[[Array], Array]:
    """Train KRaM's network, and return a function that erases rows with it."""
    x = torch.tensor(X, dtype=torch.float32)
    a = torch.tensor(labels)
    d = X.shape[1]
    network = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)
    for _ in range(epochs):
        for rows in torch.split(torch.randperm(len(x)), _BATCH_SIZE):
            z = nn.functional.layer_norm(network(x[rows]), (d,))
            same_class = a[rows, None] == a[rows]
            loss = lam * (_rate(z) - _rate(x[rows])).abs() - _kernel_rate(z, same_class)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
    return lambda rows: network(torch.tensor(rows, dtype=torch.float32)).detach().numpy()


def _rate(Z: Tensor) -> Tensor:
    """Return R(Z), the nats needed to encode the rows, which measures their volume."""
    n, d = Z.shape
    return torch.logdet(torch.eye(d) + d / (n * _EPSILON_SQUARED) * Z.T @ Z) / 2


def _kernel_rate(Z: Tensor, K: Tensor) -> Tensor:
    """Return R(Z|K), the rate with the product of each two rows weighted by the kernel `K`."""
    n, d = Z.shape
    return torch.logdet(torch.eye(n) + n / (d * _EPSILON_SQUARED) * (Z @ Z.T) * K) / 2
