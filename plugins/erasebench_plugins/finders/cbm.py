"""A concept bottleneck model."""

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.network_finder import Loss, NetworkFinder
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix, unit_columns
from erasebench_plugins.types import Count, NonNegative, Positive


class CBM(NetworkFinder):
    """An identity layer and a free layer side by side, under a 2-layer MLP for the task.

    It minimises λ·(concept loss) + (task loss). The identity layer's outputs are the activations.

    Args:
        lam: λ.
        free: the width of the free layer.
        hidden: the width of the MLP.
        epochs: passes over the rows; at least 200 steps are taken.
        learning_rate: of AdamW, at the start.
        weight_decay: AdamW's.
    """

    name = "cbm"
    citation = "Koh et al. 2020. Concept Bottleneck Models. As used by Schröder, Schulz and Hammer."
    needs_task = True

    def __init__(
        self,
        lam: Positive = 0.5,
        free: Count = 64,
        hidden: Count = 128,
        epochs: Count = 30,
        learning_rate: Positive = 1e-2,
        weight_decay: NonNegative = 3.0,
    ):
        self.lam = lam
        self.free = free
        self.hidden = hidden
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay

    def _train(self, x: Tensor, concept_loss: Loss, search: erasebench.Search) -> nn.Module:
        task, groups = search.task, len(search.labels)
        assert task is not None  # `needs_task` sees to that.
        has_classes = task.kind == "categorical"
        targets = concept_matrix(task) if has_classes else unit_columns(concept_matrix(task))
        y = training.as_tensor(targets.astype(float), search.device)
        task_loss = nn.functional.cross_entropy if has_classes else nn.functional.mse_loss
        identity, free = nn.Linear(x.shape[1], groups), nn.Linear(x.shape[1], self.free)
        head = training.mlp([groups + self.free, self.hidden, y.shape[1]])
        whole = nn.ModuleList([identity, free, head]).to(search.device)

        def loss(rows: Tensor) -> Tensor:
            concepts = identity(x[rows])
            predicted = head(torch.cat([concepts, free(x[rows])], dim=1))
            return self.lam * concept_loss(concepts, rows) + task_loss(predicted, y[rows])

        self._minimise(loss, whole, len(x))
        return identity
