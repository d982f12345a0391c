"""RLACE for two classes, which removes one direction (Ravfogel et al. 2022).

It is a game between a linear classifier and a matrix Q. The classifier sees x(I − Q), and Q is
trained to raise its loss. This version decomposes all of Q in each step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from torch import Tensor, nn

from erasebench_plugins.types import Array

_BATCH_SIZE = 128
_STEPS_BETWEEN_CHECKS = 1000
_BISECTIONS = 25


class Progress(NamedTuple):
    """The best projection so far, and the accuracy of a classifier that is trained after it."""

    steps_taken: int
    projection: Array
    accuracy: float


def train(X: Array, labels: Array, steps: int) -> Iterator[Progress]:
    """Play the game, and yield the best projection so far after every 1,000 steps.

    The best projection is the one that leaves a newly trained classifier with the highest loss.
    """
    width = X.shape[1]
    x = torch.tensor(X, dtype=torch.float32)
    y = torch.tensor(labels, dtype=torch.float32)
    identity = torch.eye(width)
    classifier = nn.Linear(width, 1)
    Q = (0.1 * torch.randn(width, width)).requires_grad_()
    q_optimiser = torch.optim.SGD([Q], 0.005, weight_decay=1e-4)
    classifier_optimiser = torch.optim.SGD(classifier.parameters(), 0.005, weight_decay=1e-4)

    def take_step(optimiser: torch.optim.Optimizer, sign: int) -> None:
        """Lower the classifier's loss on a random batch if `sign` is 1, or raise it if −1."""
        rows = torch.randint(len(x), (_BATCH_SIZE,))
        logits = classifier(x[rows] @ (identity - Q))[:, 0]
        optimiser.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(logits, y[rows])
        torch.autograd.backward(sign * loss)
        optimiser.step()

    best_loss = -np.inf
    best_projection = np.eye(width)
    best_accuracy = 1.0
    for step in range(1, steps + 1):
        take_step(q_optimiser, -1)
        with torch.no_grad():
            eigenvalues, eigenvectors = torch.linalg.eigh((Q + Q.T) / 2)
            Q.copy_(eigenvectors * _project_onto_simplex(eigenvalues) @ eigenvectors.T)
        take_step(classifier_optimiser, 1)

        if step % _STEPS_BETWEEN_CHECKS == 0:
            direction = eigenvectors[:, -1]
            P = (identity - torch.outer(direction, direction)).double().numpy()
            probe = LogisticRegression(max_iter=1000).fit(X @ P, labels)
            probe_loss = log_loss(labels, probe.predict_proba(X @ P))
            if probe_loss > best_loss:
                best_loss = probe_loss
                best_projection = P
                best_accuracy = probe.score(X @ P, labels)
            yield Progress(step, best_projection, best_accuracy)


def _project_onto_simplex(values: Tensor) -> Tensor:
    """Return the values, shifted and clipped to [0, 1] so that they sum to 1.

    The shift is found by bisection.
    """
    low = float(values.min()) - 1
    high = float(values.max())
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if (values - middle).clamp(0, 1).sum() > 1:
            low = middle
        else:
            high = middle
    return (values - (low + high) / 2).clamp(0, 1)
