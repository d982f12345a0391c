"""The training that the erasers MINE, InfoNCE, CLUB and KNIFE share.

Each trains a network to maximise Î(Z; X) − weight·Î(Z; A). X is the input, Z the network's output,
A the concept, and Î an estimate of mutual information. The four differ only in their estimator.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.network_eraser import NetworkEraser
from erasebench_plugins.erasers.neural.rate_distortion import layer_normalise
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import BatchSize, Count, Positive, Seed

#: The width of the estimators' hidden layers, and the least width of the eraser's hidden layers.
HIDDEN_WIDTH = 256
_EMBEDDING_WIDTH = 64
_ESTIMATOR_LEARNING_RATE = 1e-3
# The concept's estimator is the eraser's adversary. To stay ahead, it takes this many steps for
# each step of the eraser.
_CONCEPT_STEPS = 8


class Estimator(nn.Module):
    """A trainable estimator of the mutual information I(Z; Y) between two sets of columns.

    Args:
        z_width: the number of columns of Z.
        y_width: the number of columns of Y.
        categorical: whether Y holds one-hot classes.
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool = False):
        super().__init__()
        self.categorical = categorical

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Estimate I(Z; Y) in nats, from a batch in which row i of z belongs to row i of y."""
        raise NotImplementedError

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Return the loss that trains the estimator itself.

        The default is minus the estimate, which suits a lower bound: pushing it up makes it tight.
        """
        return -self.forward(z, y)


class Critic(nn.Module):
    """A network that scores how well a row of z goes with a row of y, as T(z, y) = f(z)·g(y).

    In this separable form, all pairs of a batch cost only one matrix product.
    """

    def __init__(self, z_width: int, y_width: int, categorical: bool):
        super().__init__()
        self.categorical = categorical
        self.f = training.mlp([z_width, HIDDEN_WIDTH, _EMBEDDING_WIDTH])
        self.g = training.mlp([y_width, HIDDEN_WIDTH, _EMBEDDING_WIDTH])

    def forward(self, z: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Score each row of z against each *candidate*, which is a class or else a row of y.

        Returns:
            The matrix of the scores T(z_i, candidate_j), and one of the same shape that is 1 at
            each row's own candidate and otherwise 0.
        """
        if self.categorical:
            candidates = torch.eye(y.shape[1], device=y.device)
            is_own = y
        else:
            candidates = y
            is_own = torch.eye(len(y), device=y.device)
        return self.f(z) @ self.g(candidates).T, is_own


class InformationEraser(NetworkEraser):
    """An MLP that is trained to maximise Î(Z; X) − weight·Î(Z; A).

    A subclass sets the class of the estimator. Each of the two terms gets an estimator of its own,
    which is trained in turn with the eraser.
    """

    concept_kinds = ("categorical", "continuous", "vector")
    check_parameters: ClassVar = {"epochs": 1}
    estimator: type[Estimator]
    #: These are used where the parameters `weight` and `learning_rate` are None.
    default_weight: float
    default_learning_rate = 3e-4

    def __init__(
        self,
        weight: Positive | None = None,
        layers: Count = 3,
        epochs: Count | None = None,
        batch_size: BatchSize = 200,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.weight = weight
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train the eraser's network together with both estimators, and return the network."""
        n_rows, width = x.shape
        a = training.as_tensor(concept_matrix(concept), self.device)
        is_categorical = concept.kind == "categorical"
        weight = self.weight or self.default_weight
        learning_rate = self.learning_rate or self.default_learning_rate

        hidden_widths = [max(width, HIDDEN_WIDTH)] * (self.layers - 1)
        network = training.mlp([width, *hidden_widths, width]).to(self.device)
        input_estimator = self.estimator(width, width).to(self.device)
        concept_estimator = self.estimator(width, a.shape[1], categorical=is_categorical).to(
            self.device
        )
        input_optimiser = _adam(input_estimator, _ESTIMATOR_LEARNING_RATE)
        concept_optimiser = _adam(concept_estimator, _ESTIMATOR_LEARNING_RATE)

        def batch_loss(rows: Tensor) -> Tensor:
            """Train both estimators on the batch, and then return the eraser's loss on it."""
            inputs = training.select_rows(x, rows)
            labels = training.select_rows(a, rows)
            z = layer_normalise(network(inputs))
            fixed_z = z.detach()
            training.gradient_step(input_optimiser, input_estimator.loss(fixed_z, inputs))
            for _ in range(_CONCEPT_STEPS):
                training.gradient_step(concept_optimiser, concept_estimator.loss(fixed_z, labels))
            # Information is never negative. Pushing the estimate below 0 only fools the estimator.
            concept_information: Tensor = concept_estimator(z, labels).clamp_min(0)
            input_information: Tensor = input_estimator(z, inputs)
            return weight * concept_information - input_information

        training.minimise(
            batch_loss,
            _adam(network, learning_rate),
            rows=n_rows,
            batch_size=self.batch_size,
            steps=training.count_steps(self.epochs, n_rows, self.batch_size),
        )
        return network

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        steps = training.count_steps(self.epochs, rows, self.batch_size)
        return steps * (0.018 + 6e-5 * width)


def _adam(module: nn.Module, learning_rate: float) -> torch.optim.Adam:
    """Create an Adam optimiser for all weights of the module."""
    return torch.optim.Adam(module.parameters(), learning_rate, fused=True)
