"""The base class of the finders that train a neural network.

A *finder* gives each row an *activation* for each identity group, such as women, which is higher if
the row belongs to the group. `Search` is its training data.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.standardiser import Standardiser
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

#: Takes a batch's logits, with a column for each group, and the numbers of its rows. It returns the
#: loss of those logits against the rows' labels.
ConceptLoss = Callable[[Tensor, Tensor], Tensor]
_BATCH_ROWS = 128
_MIN_STEPS = 200


class NetworkFinder(erasebench.Finder):
    """A finder whose activations are the logits of a network, one for each group.

    Subclasses store the three parameters below, and write `_train_network`.
    """

    threshold = 0.0
    epochs: int
    learning_rate: float
    weight_decay: float

    def _train_network(
        self, x: Tensor, concept_loss: ConceptLoss, search: erasebench.Search
    ) -> nn.Module:
        """Train and return a network from the standardised rows `x` to a logit for each group."""
        raise NotImplementedError

    def fit(self, search: erasebench.Search) -> None:
        """Train the network on the standardised labelled rows, and keep a frozen copy."""
        self._standardise = Standardiser(search)
        self._groups = list(search.labels)
        x = training.as_tensor(self._standardise(search.X), search.device)
        label_matrix = np.column_stack(list(search.labels.values())).astype(np.float32)
        labels = training.as_tensor(label_matrix, search.device)
        # Positives and negatives count equally, and so does each group.
        positive_shares = labels.mean(dim=0)
        weights = (labels / positive_shares + (1 - labels) / (1 - positive_shares)) / 2

        def concept_loss(logits: Tensor, rows: Tensor) -> Tensor:
            """Return the weighted cross-entropy of the logits against the labels of these rows."""
            return nn.functional.binary_cross_entropy_with_logits(
                logits, labels[rows], weight=weights[rows]
            )

        with training.torch_seed(search.seed, search.device):
            self._network = training.frozen_copy(self._train_network(x, concept_loss, search))

    def _minimise(self, loss: Callable[[Tensor], Tensor], network: nn.Module, n_rows: int) -> None:
        """Train the network's weights with AdamW. `loss` takes the row numbers of a batch."""
        steps = max(self.epochs * training.steps_per_epoch(n_rows, _BATCH_ROWS), _MIN_STEPS)
        parameter_groups = []
        for parameter in network.parameters():
            # Biases, which have one axis, do not decay: that would move the threshold.
            weight_decay = self.weight_decay if parameter.ndim > 1 else 0.0
            parameter_groups.append({"params": [parameter], "weight_decay": weight_decay})
        optimiser = torch.optim.AdamW(parameter_groups, lr=self.learning_rate, fused=True)
        training.minimise(loss, optimiser, rows=n_rows, batch_size=_BATCH_ROWS, steps=steps)

    def activations(self, X: Array) -> dict[str, Array]:
        """Return, for each group, the network's logit for each row."""
        logits = training.run_network(self._network, self._standardise(X), device="cpu")
        return dict(zip(self._groups, logits.T, strict=True))
