"""RLACE of rank 1 for two classes, with all of Q decomposed in each step (Ravfogel et al. 2022)."""

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from torch import Tensor, nn

from erasebench_plugins.types import Array

_BATCH_SIZE, _STEPS_BETWEEN_CHECKS = 128, 1000


def best_so_far(X: Array, labels: Array, steps: int) -> Iterator[tuple[int, Array, float]]:
    """At each check: the step, the best projection, and a new classifier's accuracy after it."""
    x, y = torch.tensor(X, dtype=torch.float32), torch.tensor(labels, dtype=torch.float32)
    identity, classifier = torch.eye(X.shape[1]), nn.Linear(X.shape[1], 1)
    Q = (0.1 * torch.randn(X.shape[1], X.shape[1])).requires_grad_()
    remover = torch.optim.SGD([Q], 0.005, weight_decay=1e-4)
    predictor = torch.optim.SGD(classifier.parameters(), 0.005, weight_decay=1e-4)

    def play(player: torch.optim.Optimizer, sign: int) -> None:
        rows = torch.randint(len(x), (_BATCH_SIZE,))
        logits = classifier(x[rows] @ (identity - Q))[:, 0]
        player.zero_grad()
        torch.autograd.backward(
            sign * nn.functional.binary_cross_entropy_with_logits(logits, y[rows])
        )
        player.step()

    best = (-np.inf, np.eye(X.shape[1]), 1.0)
    for step in range(1, steps + 1):
        play(remover, -1)
        with torch.no_grad():
            values, vectors = torch.linalg.eigh((Q + Q.T) / 2)
            Q.copy_(vectors * _summing_to_one(values) @ vectors.T)
        play(predictor, 1)
        if step % _STEPS_BETWEEN_CHECKS == 0:
            P = (identity - torch.outer(vectors[:, -1], vectors[:, -1])).double().numpy()
            fresh = LogisticRegression(max_iter=1000).fit(X @ P, labels)
            if (loss := log_loss(labels, fresh.predict_proba(X @ P))) > best[0]:
                best = (loss, P, fresh.score(X @ P, labels))
            yield step, *best[1:]


def _summing_to_one(values: Tensor) -> Tensor:
    low, high = float(values.min()) - 1, float(values.max())
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (middle, high) if (values - middle).clamp(0, 1).sum() > 1 else (low, middle)
    return (values - (low + high) / 2).clamp(0, 1)
