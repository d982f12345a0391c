"""IGBP: move the rows onto the decision boundary of one probe after another.

A probe is a small ReLU network that is trained to predict the concept from the rows. This eraser
sees only the *live* columns, which are those that vary.
"""

from itertools import islice
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.neural.classifier import (
    ClassifierTrainer,
    dense_codes,
    margin_and_gradient,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

# A probe stops training once its accuracy on the rows that it does not train on is above this.
_ENOUGH_ACCURACY = 0.8
# It also stops after this many epochs in which that accuracy has not risen by `_LEAST_GAIN`.
_PATIENCE = 3
_LEAST_GAIN = 0.02


class IGBP(LiveColumnEraser):
    """Iterative gradient-based projection: moves each row onto a classifier's decision boundary.

    On that boundary the classifier can only guess. It then trains a new network on the moved rows,
    and repeats this for many rounds.

    The step is x ← x − f(x)∇f/‖∇f‖², where f is the top logit minus the second. For two classes
    that is the paper's step.

    Args:
        rounds: the number of probes, all of which are stored and replayed.
        hidden: the width of a probe's hidden layer. The default is the input's.
        epochs: the most passes of a probe over the rows.
        batch_size: rows per step.
        learning_rate: the probes' learning rate, with AdamW.
    """

    name = "igbp"
    method_family = "adversarial"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"rounds": 3, "epochs": 2}
    search_space: ClassVar = {"rounds": (2, 100, "log"), "learning_rate": (1e-4, 0.2, "log")}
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

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Train a probe, move the rows onto its boundary, and repeat. All probes are stored."""
        self.mean_, self.scale_ = mean_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self.probes_: list[nn.Module] = []
        with training.torch_seed(self.random_state, self.device):
            trainer = ClassifierTrainer(dense_codes(concept), self.device)
            for _ in range(self.rounds):
                probe = self._train_new_probe(trainer, X)
                self.probes_.append(probe)
                X = project_on_boundary(X, probe)

    def _train_new_probe(self, trainer: ClassifierTrainer, X: Array) -> nn.Module:
        """Train a probe from scratch, until it is accurate enough or stops improving."""
        width = X.shape[1]
        probe = trainer.new_network(width, [self.hidden or width])
        optimiser = torch.optim.AdamW(probe.parameters(), self.learning_rate, fused=True)
        accuracies = trainer.train(probe, optimiser, X, self.batch_size)
        accuracy_at_last_gain = -1.0
        epoch_of_last_gain = 0
        for epoch, accuracy in enumerate(islice(accuracies, self.epochs)):
            if accuracy >= accuracy_at_last_gain + _LEAST_GAIN:
                accuracy_at_last_gain = accuracy
                epoch_of_last_gain = epoch
            if accuracy > _ENOUGH_ACCURACY or epoch - epoch_of_last_gain >= _PATIENCE:
                break
        return training.frozen_copy(probe)

    def _transform_live(self, X: Array) -> Array:
        """Move each row onto the boundary of each stored probe in turn."""
        X = (X - self.mean_) / self.scale_
        for probe in self.probes_:
            X = project_on_boundary(X, probe)
        return np.asarray(X * self.scale_ + self.mean_)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        n_weights = width * (self.hidden or width)
        return self.rounds * min(self.epochs, 6) * rows * (4e-6 + 1e-10 * n_weights)


def project_on_boundary(X: Array, probe: nn.Module) -> Array:
    """Move each row to where the probe's two highest logits would be equal.

    A ReLU network is linear around each row, and the step is exact for that linear piece. A row at
    which the gradient is 0 stays where it is.
    """
    margins, gradients = margin_and_gradient(probe, X)
    squared_norms = np.square(gradients).sum(axis=1)
    steps = np.divide(margins, squared_norms, out=np.zeros_like(margins), where=squared_norms > 0)
    return np.asarray(X - steps[:, None] * gradients)
