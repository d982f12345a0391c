"""The ReLU classifiers that erasers train for themselves, to route rows or to move them.

They train in float32 and are replayed in float64, where the size of a batch cannot flip a decision.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array


def dense_codes(concept: erasebench.Concept) -> Array:
    """Codes from 0 up, for the classes that occur."""
    return np.unique(concept.values, return_inverse=True)[1]


class ProbeTrainer:
    """Trains classifiers of one concept, and scores them on a tenth of the rows, kept apart."""

    def __init__(self, codes: Array, device: str):
        self.device, self.classes = device, int(codes.max()) + 1
        self.codes = training.as_tensor(codes, device)
        order = torch.randperm(len(codes))
        held = max(1, len(codes) // 10)
        self.dev, self.train = order[:held], order[held:]
        #: The dev accuracy of always guessing the largest class.
        self.majority = float(self.codes[self.dev].bincount().max() / held)

    def network(self, *widths: int) -> nn.Sequential:
        return training.mlp([*widths, self.classes]).to(self.device)

    def accuracies(
        self,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        X: Array,
        batch_size: int,
        steps: int | None = None,
    ) -> Iterator[float]:
        """Train for as long as the caller reads: the dev accuracy after each `steps`, or epoch."""
        x = training.as_tensor(X, self.device)
        batches = training.batches(len(self.train), batch_size)
        steps = steps or training.steps_per_epoch(len(self.train), batch_size)
        while True:
            for batch in islice(batches, steps):
                rows = self.train[batch]
                loss = nn.functional.cross_entropy(network(x[rows]), self.codes[rows])
                training.descend(optimiser, loss)
            with torch.no_grad():
                right = network(x[self.dev]).argmax(dim=1) == self.codes[self.dev]
            yield float(right.float().mean())


def keep_best(network: nn.Module, accuracies: Iterable[float], patience: int) -> float:
    """Read until `patience` checks bring no gain. Restore the best weights; give their accuracy."""
    best, best_check, weights = -1.0, 0, network.state_dict()
    for check, accuracy in enumerate(accuracies):
        if accuracy >= best:  # Of two that tie, the later has trained for longer.
            weights = copy.deepcopy(network.state_dict())
        if accuracy > best:
            best, best_check = accuracy, check
        elif check - best_check >= patience:
            break
    network.load_state_dict(weights)
    return best


def fit_router(
    X: Array, codes: Array, *, hidden: int, epochs: int, random_state: int | None, device: str
) -> nn.Module:
    """One hidden layer, trained by Adam with early stopping, on centred and scaled rows."""
    with training.seeded(random_state, device):
        trainer = ProbeTrainer(codes, device)
        network = trainer.network(X.shape[1], hidden)
        optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
        keep_best(network, islice(trainer.accuracies(network, optimiser, X, 200), epochs), 10)
    return training.frozen(network)


def route(router: nn.Module, X: Array) -> Array:
    return np.asarray(_forward(_layers(router), X)[0].argmax(axis=1))


def margin_and_gradient(probe: nn.Module, X: Array) -> tuple[Array, Array]:
    """Each row's top logit less its second, and the gradient of that with respect to the row."""
    layers = _layers(probe)
    logits, active_units = _forward(layers, X)
    rows, (second, top) = np.arange(len(X)), logits.argsort(axis=1)[:, -2:].T
    *hidden_weights, last_weight = (weight for weight, _ in layers)
    gradient = last_weight[top] - last_weight[second]
    for weight, active in zip(hidden_weights[::-1], active_units[::-1], strict=True):
        gradient = (gradient * active) @ weight
    return logits[rows, top] - logits[rows, second], gradient


def _layers(network: nn.Module) -> list[tuple[Array, Array]]:
    return [
        (training.exact(layer.weight).numpy(), training.exact(layer.bias).numpy())
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]


def _forward(layers: list[tuple[Array, Array]], X: Array) -> tuple[Array, list[Array]]:
    """The logits, and for each hidden layer the units that are active."""
    active_units = []
    for weight, bias in layers[:-1]:
        X = np.maximum(X @ weight.T + bias, 0)
        active_units.append(X > 0)
    weight, bias = layers[-1]
    return X @ weight.T + bias, active_units
