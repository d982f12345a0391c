"""IGBP: move the rows onto the decision boundary of one probe after another."""

from functools import reduce
from itertools import islice
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.neural.classifier import (
    ProbeTrainer,
    dense_codes,
    margin_and_gradient,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

# A probe stops above this dev accuracy, or after so many epochs without this gain.
_ENOUGH_ACCURACY, _PATIENCE, _LEAST_GAIN = 0.8, 3, 0.02


class IGBP(LiveColumnEraser):
    """Iterative gradient-based projection: moves each row onto a classifier's decision boundary.

    On that boundary the classifier can only guess. It then trains a new network on the moved rows,
    and repeats this for many rounds.

    The step is x ← x − f(x)∇f/‖∇f‖², where f is the top logit less the second. For two classes
    that is the paper's step.

    Args:
        rounds: probes, all of which are stored and replayed.
        hidden: the width of a probe's hidden layer. The default is the input's.
        epochs: the most passes of a probe over the rows.
        batch_size: rows per step.
        learning_rate: of AdamW.
    """

    name = "igbp"
    method_family = "adversarial"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"rounds": 3, "epochs": 2}
    search_space: ClassVar = {"rounds": (2, 100, "log"), "learning_rate": (1e-4, 1e-2, "log")}
    tradeoff = "rounds"
    citation = (
        "Shadi Iskander, Kira Radinsky, Yonatan Belinkov 2023. Shielded Representations: "
        "Protecting Sensitive Attributes Through Iterative Gradient-Based Projection. "
        "arXiv:2305.10204."
    )

    def __init__(
        self,
        rounds: Count = 50,
        hidden: Count | None = None,
        epochs: Count = 10,
        batch_size: BatchSize = 256,
        learning_rate: Positive = 2e-4,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.rounds = rounds
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        self.mean_, self.scale_ = centre_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self.probes_: list[nn.Module] = []
        with training.seeded(self.random_state, self.device):
            trainer = ProbeTrainer(dense_codes(concept), self.device)
            for _ in range(self.rounds):
                self.probes_.append(self._fresh_probe(trainer, X))
                X = onto_boundary(X, self.probes_[-1])

    def _fresh_probe(self, trainer: ProbeTrainer, X: Array) -> nn.Module:
        probe = trainer.network(X.shape[1], self.hidden or X.shape[1])
        optimiser = torch.optim.AdamW(probe.parameters(), self.learning_rate, fused=True)
        accuracies = trainer.accuracies(probe, optimiser, X, self.batch_size)
        mark, mark_epoch = -1.0, 0
        for epoch, accuracy in enumerate(islice(accuracies, self.epochs)):
            if accuracy >= mark + _LEAST_GAIN:
                mark, mark_epoch = accuracy, epoch
            if accuracy > _ENOUGH_ACCURACY or epoch - mark_epoch >= _PATIENCE:
                break
        return training.frozen(probe)

    def _edit(self, X: Array) -> Array:
        moved = reduce(onto_boundary, self.probes_, (X - self.mean_) / self.scale_)
        return np.asarray(moved * self.scale_ + self.mean_)

    def expected_seconds(self, rows: int, width: int) -> float:
        weights = width * (self.hidden or width)
        return self.rounds * min(self.epochs, 6) * rows * (4e-6 + 1e-10 * weights)


def onto_boundary(X: Array, probe: nn.Module) -> Array:
    """Onto the boundary of the probe's linear piece at each row. With no gradient, a row stays."""
    margins, gradients = margin_and_gradient(probe, X)
    squares = np.square(gradients).sum(axis=1)
    steps = np.divide(margins, squares, out=np.zeros_like(margins), where=squares > 0)
    return np.asarray(X - steps[:, None] * gradients)
