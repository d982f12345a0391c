"""A finder that is a concept bottleneck model.

Such a model predicts the task through a narrow layer. Part of that layer, the *identity layer*, has
one output for each identity group and is trained to predict it. The rest is *free* to learn
whatever else the task needs. `Search` is a finder's training data, and the *activations* are its
scores for each row and group.
"""

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.network_finder import ConceptLoss, NetworkFinder
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix, standardise_columns
from erasebench_plugins.types import Count, NonNegative, Positive


class CBM(NetworkFinder):
    """Concept bottleneck model: learns the groups as one layer of a network for the task.

    It needs labels of the groups and of the task. An identity layer and a free layer lie side by
    side, under a 2-layer MLP for the task. The identity layer's outputs are the groups' scores.

    It minimises λ·(concept loss) + (task loss).

    Args:
        lam: λ, the weight of the concept loss.
        free: the width of the free layer.
        hidden: the width of the MLP.
        epochs: passes over the rows; at least 200 steps are taken.
        learning_rate: AdamW's learning rate at the start.
        weight_decay: AdamW's weight decay.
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

    def _train_network(
        self, x: Tensor, concept_loss: ConceptLoss, search: erasebench.Search
    ) -> nn.Module:
        """Train the whole model on the standardised rows `x`, and return its identity layer."""
        assert search.task is not None  # The class sets `needs_task`.
        has_classes = search.task.kind == "categorical"
        targets = concept_matrix(search.task)  # Classes become one-hot columns.
        if not has_classes:
            targets = standardise_columns(targets)
        y = training.as_tensor(targets.astype(float), search.device)
        task_loss = nn.functional.cross_entropy if has_classes else nn.functional.mse_loss

        n_groups = len(search.labels)
        identity_layer = nn.Linear(x.shape[1], n_groups)
        free_layer = nn.Linear(x.shape[1], self.free)
        task_head = training.mlp([n_groups + self.free, self.hidden, y.shape[1]])
        model = nn.ModuleList([identity_layer, free_layer, task_head]).to(search.device)

        def loss(rows: Tensor) -> Tensor:
            """Return λ·(concept loss) + (task loss) on the rows with these numbers."""
            group_logits = identity_layer(x[rows])
            predictions = task_head(torch.cat([group_logits, free_layer(x[rows])], dim=1))
            return self.lam * concept_loss(group_logits, rows) + task_loss(predictions, y[rows])

        self._minimise(loss, model, n_rows=len(x))
        return identity_layer
