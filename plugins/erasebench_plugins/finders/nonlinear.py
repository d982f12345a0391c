"""A finder that does not assume a linear concept."""

from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.network_finder import Loss, NetworkFinder
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Count, NonNegative, Positive, Share


class Nonlinear(NetworkFinder):
    """A class-weighted MLP with one hidden layer, shared by all groups.

    Args:
        hidden: its width.
        dropout: of inputs and hidden units.
        epochs: passes over the rows; at least 200 steps are taken.
        learning_rate: of AdamW, at the start.
        weight_decay: AdamW's.
    """

    name = "nonlinear"

    def __init__(
        self,
        hidden: Count = 128,
        dropout: Share = 0.3,
        epochs: Count = 30,
        learning_rate: Positive = 1e-2,
        weight_decay: NonNegative = 3.0,
    ):
        self.hidden = hidden
        self.dropout = dropout
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay

    def _train(self, x: Tensor, concept_loss: Loss, search: erasebench.Search) -> nn.Module:
        first, bend, last = training.mlp([x.shape[1], self.hidden, len(search.labels)])
        layers = (nn.Dropout(self.dropout), first, bend, nn.Dropout(self.dropout), last)
        network = nn.Sequential(*layers).to(search.device)
        self._minimise(lambda rows: concept_loss(network(x[rows]), rows), network, len(x))
        return network
