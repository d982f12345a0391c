"""What FaRM and KRaM share: an MLP as wide as its input, trained by SGD on coding rates."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.common import training
from erasebench_plugins.common.rate_distortion import on_sphere
from erasebench_plugins.common.scaling import centre_and_scale
from erasebench_plugins.common.types import Array

# The loss of a batch, from its inputs, its outputs on the sphere, and its labels.
BatchLoss = Callable[[Tensor, Tensor, Tensor], Tensor]

# The root-mean-square length to which inputs are scaled, so that their units cannot matter. Word
# vectors, for which the authors set their learning rates, have lengths of about 1 to 6.
INPUT_LENGTH = 2.0


class RateEraser(erasebench.Eraser):
    """Subclasses store these parameters and give the objective."""

    layers: int
    epochs: int
    batch_size: int | None
    learning_rate: float
    random_state: int | None
    device: str

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """The loss to minimise, and the labels that it reads."""
        raise NotImplementedError

    def _batch_rows(self, width: int) -> int:
        return self.batch_size or 200

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        n, d = X.shape
        self.mean_, spread = centre_and_scale(X)
        self.scale_ = spread * np.sqrt(d) / INPUT_LENGTH
        inputs = (X - self.mean_) / self.scale_
        loss, labels = self._objective(concept)
        x, a = training.as_tensor(inputs, self.device), training.as_tensor(labels, self.device)
        with training.seeded(self.random_state, self.device):
            network = training.mlp([d] * (self.layers + 1)).to(self.device)
            training.minimise(
                lambda rows: loss(x[rows], on_sphere(network(x[rows])), a[rows]),
                torch.optim.SGD(
                    network.parameters(), self.learning_rate, momentum=0.9, weight_decay=5e-4
                ),
                rows=n,
                batch_size=self._batch_rows(d),
                steps=self.epochs * training.steps_per_epoch(n, self._batch_rows(d)),
            )
        self.network_ = training.frozen(network)
        # The loss leaves the output's scale free. Giving it the input's spread means that a probe
        # cannot fail merely because the numbers are small.
        outputs = training.run_network(self.network_, inputs, self.device)
        self.output_mean_, output_spread = centre_and_scale(outputs)
        self.output_gain_ = spread / output_spread
        return self

    def transform(self, X: Array) -> Array:
        outputs = training.run_network(self.network_, (X - self.mean_) / self.scale_, self.device)
        return np.asarray((outputs - self.output_mean_) * self.output_gain_, dtype=X.dtype)

    def expected_seconds(self, rows: int, width: int) -> float:
        steps = self.epochs * training.steps_per_epoch(rows, self._batch_rows(width))
        return steps * 1.5e-3 + self.epochs * rows * width**2 * (self.layers + 2) * 6.5e-11
