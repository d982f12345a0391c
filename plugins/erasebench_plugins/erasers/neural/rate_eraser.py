"""The network and the training that FaRM and KRaM share. The two differ in their objective.

Both objectives are sums of *coding rates*, which measure the volume that a set of rows fills.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.rate_distortion import layer_normalise
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

#: A function that takes a batch's inputs, its outputs after LayerNorm and its labels, and returns
#: the loss to minimise.
BatchLoss = Callable[[Tensor, Tensor, Tensor], Tensor]

# The root-mean-square length to which input rows are scaled, so that their unit cannot matter. The
# authors set their learning rates for word vectors, which have lengths of about 1 to 6.
_INPUT_LENGTH = 2.0


class RateEraser(NetworkEraser):
    """An MLP as wide as its input, trained by SGD on an objective of coding rates.

    A subclass has the five parameters below, and writes `_objective`. SGD's momentum and weight
    decay are those of the authors' code.
    """

    layers: int
    epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    decay: bool

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """Return the loss function, and each train row's label in the form that the loss reads."""
        raise NotImplementedError

    def _build_network(self, width: int) -> nn.Module:
        """Return the untrained network, whose layers are all as wide as the input."""
        return training.mlp([width] * (self.layers + 1))

    def _default_batch_size(self, width: int, concept_kind: str) -> int:
        """Return the number of rows in a batch, for when `batch_size` is None."""
        return 200

    def _default_learning_rate(self, steps: int, concept_kind: str) -> float:
        """Return the learning rate at the first of `steps`, for when `learning_rate` is None."""
        return 1e-3

    def _input_scale(self, width: int) -> float:
        """Return the typical size of an entry, such that rows have a typical length of 2."""
        return _INPUT_LENGTH / math.sqrt(width)

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the MLP on the subclass's objective, and return it."""
        n_rows, width = x.shape
        loss_function, labels = self._objective(concept)
        a = training.as_tensor(labels, self.device)
        network = self._build_network(width).to(self.device)

        batch_size = self.batch_size or self._default_batch_size(width, concept.kind)
        steps = training.count_steps(self.epochs, n_rows, batch_size)
        learning_rate = self.learning_rate or self._default_learning_rate(steps, concept.kind)
        optimiser = torch.optim.SGD(
            network.parameters(), learning_rate, momentum=0.9, weight_decay=5e-4, fused=True
        )

        def batch_loss(rows: Tensor) -> Tensor:
            """Return the loss of the train rows with these row numbers."""
            inputs = training.select_rows(x, rows)
            # As in KRaM's code, the LayerNorm is a part of the loss, and not of the fitted map.
            z = layer_normalise(network(inputs))
            return loss_function(inputs, z, a[rows])

        training.minimise(
            batch_loss, optimiser, rows=n_rows, batch_size=batch_size, steps=steps, decay=self.decay
        )
        return network

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        batch_size = self.batch_size or self._default_batch_size(width, "categorical")
        steps = training.count_steps(self.epochs, rows, batch_size)
        row_seconds = width**2 * (self.layers + 2) * 6.5e-11
        return steps * (1.5e-3 + min(rows, batch_size) * row_seconds)
