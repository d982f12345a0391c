"""What the finders that train a network share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.standardising import Standardiser
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

#: From a batch's logits and its row numbers.
Loss = Callable[[Tensor, Tensor], Tensor]
_BATCH_ROWS, _FEWEST_STEPS = 128, 200


class NetworkFinder(erasebench.Finder):
    """Subclasses store these parameters, and write `_train`."""

    threshold = 0.0
    epochs: int
    learning_rate: float
    weight_decay: float

    def _train(self, x: Tensor, concept_loss: Loss, search: erasebench.Search) -> nn.Module:
        """The network from standardised rows to a logit for each group."""
        raise NotImplementedError

    def fit(self, search: erasebench.Search) -> None:
        self._standardise, self._groups = Standardiser(search), list(search.labels)
        flags = np.column_stack([*search.labels.values()]).astype(np.float32)
        x, a = (training.as_tensor(e, search.device) for e in (self._standardise(search.X), flags))
        # Positives and negatives count equally, and so does each group.
        shares = a.mean(dim=0)
        weights = (a / shares + (1 - a) / (1 - shares)) / 2

        def concept_loss(logits: Tensor, rows: Tensor) -> Tensor:
            return nn.functional.binary_cross_entropy_with_logits(logits, a[rows], weights[rows])

        with training.seeded(search.seed, search.device):
            self._network = training.frozen(self._train(x, concept_loss, search))

    def _minimise(self, loss: Callable[[Tensor], Tensor], network: nn.Module, rows: int) -> None:
        steps = max(self.epochs * training.steps_per_epoch(rows, _BATCH_ROWS), _FEWEST_STEPS)
        # Decaying the biases would move the threshold.
        groups = [
            {"params": [each], "weight_decay": self.weight_decay if each.ndim > 1 else 0.0}
            for each in network.parameters()
        ]
        optimiser = torch.optim.AdamW(groups, self.learning_rate, fused=True)
        training.minimise(loss, optimiser, rows=rows, batch_size=_BATCH_ROWS, steps=steps)

    def activations(self, X: Array) -> dict[str, Array]:
        logits = training.run_network(self._network, self._standardise(X), "cpu")
        return dict(zip(self._groups, logits.T, strict=True))
