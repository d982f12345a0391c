"""What FaRM and KRaM share: an MLP as wide as its input, trained by SGD on coding rates."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.rate_distortion import on_sphere
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

# The loss of a batch, from its inputs, its outputs on the sphere, and its labels.
BatchLoss = Callable[[Tensor, Tensor, Tensor], Tensor]

# The root-mean-square length to which inputs are scaled, so that their units cannot matter. Word
# vectors, for which the authors set their learning rates, have lengths of about 1 to 6.
_INPUT_LENGTH = 2.0


class RateEraser(NetworkEraser):
    """Subclasses store these parameters and give the objective."""

    layers: int
    epochs: int
    batch_size: int | None
    learning_rate: float | None

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """The loss to minimise, and the labels that it reads."""
        raise NotImplementedError

    def _batch_rows(self, width: int, kind: str) -> int:
        return self.batch_size or 200

    def _first_rate(self, steps: int, kind: str) -> float:
        return self.learning_rate or 1e-3

    def _input_spread(self, width: int) -> float:
        return _INPUT_LENGTH / math.sqrt(width)

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        n, d = x.shape
        loss, labels = self._objective(concept)
        a = training.as_tensor(labels, self.device)
        network = training.mlp([d] * (self.layers + 1)).to(self.device)
        batch_size = self._batch_rows(d, concept.kind)
        steps = self.epochs * training.steps_per_epoch(n, batch_size)
        rate = self._first_rate(steps, concept.kind)
        training.minimise(
            lambda rows: loss(x[rows], on_sphere(network(x[rows])), a[rows]),
            torch.optim.SGD(network.parameters(), rate, 0.9, weight_decay=5e-4),
            rows=n,
            batch_size=batch_size,
            steps=steps,
        )
        return network

    def expected_seconds(self, rows: int, width: int) -> float:
        steps = self.epochs * training.steps_per_epoch(rows, self._batch_rows(width, "categorical"))
        return steps * 1.5e-3 + self.epochs * rows * width**2 * (self.layers + 2) * 6.5e-11
