"""The small ReLU classifiers of the concept that some erasers train for their own use.

MiMiC and MUtE use one as a *router*: it guesses a row's class, which decides how the row is edited.
IGBP and MANCE use theirs as *probes*, and move each row along the probe's gradient.

The classifiers train in float32. They are then evaluated in float64, so that the rounding, which
depends on the size of the batch, cannot flip a decision.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

_ROUTER_LEARNING_RATE = 1e-3
_ROUTER_BATCH_SIZE = 200
# A router stops training after this many epochs without a gain.
_ROUTER_PATIENCE = 10


def dense_codes(concept: erasebench.Concept) -> Array:
    """Return each row's class, renumbered from 0 so that classes without rows leave no gaps."""
    _, codes = np.unique(concept.values, return_inverse=True)
    return codes


class ClassifierTrainer:
    """Trains classifiers of one concept on a random nine tenths of the rows.

    The last tenth, called the dev rows, measures their accuracy. All classifiers of one trainer
    share that split, which is drawn from torch's global generator.

    Args:
        codes: each row's class, from 0.
        device: where the classifiers train.

    Attributes:
        majority_accuracy: the dev accuracy of always guessing the largest class.
    """

    def __init__(self, codes: Array, device: str):
        self._device = device
        self._n_classes = int(codes.max()) + 1
        self._codes = training.as_tensor(codes, device)
        order = torch.randperm(len(codes))
        n_dev = max(1, len(codes) // 10)
        self._dev_rows = order[:n_dev]
        self._fit_rows = order[n_dev:]
        self.majority_accuracy = float(self._codes[self._dev_rows].bincount().max() / n_dev)

    def new_network(self, input_width: int, hidden_widths: list[int]) -> nn.Sequential:
        """Build an untrained ReLU network on the device, with one logit for each class."""
        return training.mlp([input_width, *hidden_widths, self._n_classes]).to(self._device)

    def train(
        self,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        X: Array,
        batch_size: int,
        steps_per_check: int | None = None,
    ) -> Iterator[float]:
        """Train the network on X, and yield its dev accuracy after every `steps_per_check` steps.

        The default is to yield after each epoch. This generator never ends: each value that the
        caller reads trains the network further.
        """
        x = training.as_tensor(X, self._device)
        batches = training.random_batches(len(self._fit_rows), batch_size)
        if steps_per_check is None:
            steps_per_check = training.steps_per_epoch(len(self._fit_rows), batch_size)
        while True:
            for batch in islice(batches, steps_per_check):
                rows = self._fit_rows[batch]
                loss = nn.functional.cross_entropy(network(x[rows]), self._codes[rows])
                training.gradient_step(optimiser, loss)
            with torch.no_grad():
                guesses = network(x[self._dev_rows]).argmax(dim=1)
            is_correct = guesses == self._codes[self._dev_rows]
            yield float(is_correct.float().mean())


def keep_best_weights(network: nn.Module, accuracies: Iterable[float], patience: int) -> float:
    """Train with early stopping, restore the network's best weights, and return their accuracy.

    Each value that is read from `accuracies` trains the network further. Reading stops after
    `patience` values without a gain.
    """
    best_accuracy = -1.0
    best_check = 0
    best_weights = network.state_dict()
    for check, accuracy in enumerate(accuracies):
        if accuracy >= best_accuracy:  # In a tie, the later weights have trained for longer.
            best_weights = copy.deepcopy(network.state_dict())
        if accuracy > best_accuracy:
            best_accuracy = accuracy
            best_check = check
        elif check - best_check >= patience:
            break
    network.load_state_dict(best_weights)
    return best_accuracy


def fit_router(
    X: Array, codes: Array, *, hidden: int, epochs: int, random_state: int | None, device: str
) -> nn.Module:
    """Train a classifier with one hidden layer to predict `codes` from centred and scaled rows.

    It trains by Adam with early stopping, for at most `epochs`.
    """
    with training.torch_seed(random_state, device):
        trainer = ClassifierTrainer(codes, device)
        network = trainer.new_network(X.shape[1], [hidden])
        optimiser = torch.optim.Adam(network.parameters(), _ROUTER_LEARNING_RATE, fused=True)
        accuracies = trainer.train(network, optimiser, X, _ROUTER_BATCH_SIZE)
        keep_best_weights(network, islice(accuracies, epochs), _ROUTER_PATIENCE)
    return training.frozen_copy(network)


def predict_classes(classifier: nn.Module, X: Array) -> Array:
    """Return the code of the class with the highest logit for each row."""
    logits, _ = _forward(_linear_layers(classifier), X)
    return np.asarray(logits.argmax(axis=1))


def margin_and_gradient(classifier: nn.Module, X: Array) -> tuple[Array, Array]:
    """Return each row's margin, and the gradient of that margin with respect to the row.

    The margin is the highest logit minus the second highest. The margins have the shape (n_rows,),
    and the gradients have the shape of X.
    """
    layers = _linear_layers(classifier)
    logits, active_units = _forward(layers, X)
    second_class, top_class = logits.argsort(axis=1)[:, -2:].T
    rows = np.arange(len(X))
    margins = logits[rows, top_class] - logits[rows, second_class]

    # Backpropagate by hand. A ReLU passes the gradient only where it is active.
    *hidden_layers, output_layer = layers
    gradients = output_layer.weight[top_class] - output_layer.weight[second_class]
    for layer, is_active in zip(reversed(hidden_layers), reversed(active_units), strict=True):
        gradients = (gradients * is_active) @ layer.weight
    return margins, gradients


class _Layer(NamedTuple):
    """The parameters of one linear layer, as float64 arrays."""

    weight: Array
    bias: Array


def _linear_layers(network: nn.Module) -> list[_Layer]:
    """Return the network's linear layers in float64, from the input to the output."""
    return [
        _Layer(training.to_float64(layer.weight).numpy(), training.to_float64(layer.bias).numpy())
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]


def _forward(layers: list[_Layer], X: Array) -> tuple[Array, list[Array]]:
    """Run a ReLU network. Return its logits, and a mask of each hidden layer's active units."""
    *hidden_layers, output_layer = layers
    active_units = []
    for layer in hidden_layers:
        X = np.maximum(X @ layer.weight.T + layer.bias, 0)
        active_units.append(X > 0)
    return X @ output_layer.weight.T + output_layer.bias, active_units
