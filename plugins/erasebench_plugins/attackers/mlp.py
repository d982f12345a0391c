"""The attacker that learns its own features, with a small neural network.

The network trains on the first labelled rows, and the last ones are left out to judge it. Its
*skill* is the mean correlation of its predictions for those rows with the concept.
"""

import math
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.losses import balanced_loss, outputs_to_predictions
from erasebench_plugins.audit.predictions import Predictions, blend_predictions
from erasebench_plugins.audit.targets import (
    column_correlations,
    count_fitting_rows,
    regression_targets,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, Count, Positive

_BATCH_SIZE = 128
_STEPS_PER_CHECKPOINT = 20
_KEPT_CHECKPOINTS = 4
# A smaller gain in skill does not count as progress.
_LEAST_PROGRESS = 0.002
# The standardised inputs are clipped to this size.
_LARGEST_INPUT = 10


class _Checkpoint(NamedTuple):
    """A copy of the network during training, and how it does on the rows left out of training."""

    network: nn.Module
    left_out_predictions: Array
    #: The mean correlation of those predictions with the concept.
    skill: float


class MLP(RegressionAttacker):
    """A network, trained by Adam until left-out rows stop improving. Its best states are blended.

    Args:
        hidden: the width of each hidden layer.
        patience: steps without progress after which training has converged.
        steps: a limit for a network that goes on improving.
        learning_rate: the step size of Adam.
    """

    name = "mlp"
    revision = 2

    def __init__(
        self,
        hidden: tuple[Count, ...] = (128, 64),
        patience: Count = 160,
        steps: Count = 3000,
        learning_rate: Positive = 3e-3,
    ):
        self.hidden = hidden
        self.patience = patience
        self.steps = steps
        self.learning_rate = learning_rate

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Train the network, and return a blend of the predictions of its best checkpoints."""
        labelled, unlabelled = (
            np.clip(rows, -_LARGEST_INPUT, _LARGEST_INPUT) for rows in attack.standardised
        )
        with training.torch_seed(attack.seed, attack.device):
            candidates = []
            for checkpoint in self._train(attack, labelled):
                outputs = training.run_network(checkpoint.network, unlabelled, attack.device)
                predicted = outputs_to_predictions(attack, outputs)
                candidates.append(Predictions(checkpoint.left_out_predictions, predicted))
            return blend_predictions(attack, candidates)

    def _train(self, attack: erasebench.Attack, labelled: Array) -> list[_Checkpoint]:
        """Train on the first labelled rows, and return the checkpoints that do best on the last."""
        Y = regression_targets(attack)
        n_fitting = count_fitting_rows(len(Y))
        inputs = training.as_tensor(labelled, attack.device)
        network = _build_network([inputs.shape[1], *self.hidden, Y.shape[1]]).to(attack.device)
        optimiser = torch.optim.AdamW(
            network.parameters(), lr=self.learning_rate, weight_decay=0.1, fused=True
        )
        loss = balanced_loss(attack)
        batches = training.random_batches(n_fitting, _BATCH_SIZE)

        checkpoints: list[_Checkpoint] = []
        best_skill = -math.inf
        best_step = 0
        step = 0
        while step < self.steps:
            for batch in islice(batches, _STEPS_PER_CHECKPOINT):
                training.gradient_step(optimiser, loss(network(inputs[batch]), batch))
            step += _STEPS_PER_CHECKPOINT

            with torch.no_grad():
                outputs = network(inputs[n_fitting:]).cpu().numpy()
            left_out = outputs_to_predictions(attack, outputs)
            # The loss would be a poor criterion: overconfidence raises it while the guesses
            # improve.
            skill = float(column_correlations(left_out, Y[n_fitting:]).mean())
            checkpoints.append(_Checkpoint(training.frozen_copy(network), left_out, skill))
            checkpoints.sort(key=lambda checkpoint: -checkpoint.skill)
            del checkpoints[_KEPT_CHECKPOINTS:]

            if skill > best_skill + _LEAST_PROGRESS:
                best_skill = skill
                best_step = step
            elif step - best_step >= self.patience:
                break
        return checkpoints


def _build_network(widths: Sequence[int]) -> nn.Module:
    """Return a fully connected network with these widths, from the input to the output."""
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in pairwise(widths):
        # A smooth activation keeps training from magnifying a change in the input's last digits.
        layers += [nn.Linear(n_inputs, n_outputs), nn.GELU()]
    return nn.Sequential(*layers[:-1])  # The output has no activation.
