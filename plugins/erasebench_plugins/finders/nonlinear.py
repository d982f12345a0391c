"""A finder that does not assume a linear concept.

A *finder* scores how much each row belongs to each identity group, such as women. `Search` is its
training data.
"""

from torch import Tensor, nn

import erasebench
from erasebench_plugins.finders.network_finder import ConceptLoss, NetworkFinder
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Count, NonNegative, Positive, Share


class Nonlinear(NetworkFinder):
    """Learns all groups from labelled texts, with one small neural network.

    That is a class-weighted MLP with one hidden layer, which the groups share.

    Args:
        hidden: the width of the hidden layer.
        dropout: the share of inputs and hidden units that training drops.
        epochs: passes over the rows; at least 200 steps are taken.
        learning_rate: AdamW's learning rate at the start.
        weight_decay: AdamW's weight decay.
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

    def _train_network(
        self, x: Tensor, concept_loss: ConceptLoss, search: erasebench.Search
    ) -> nn.Module:
        """Train and return an MLP from the standardised rows `x` to a logit for each group."""
        hidden_layer, relu, output_layer = training.mlp(
            [x.shape[1], self.hidden, len(search.labels)]
        )
        network = nn.Sequential(
            nn.Dropout(self.dropout), hidden_layer, relu, nn.Dropout(self.dropout), output_layer
        ).to(search.device)
        self._minimise(lambda rows: concept_loss(network(x[rows]), rows), network, n_rows=len(x))
        return network
