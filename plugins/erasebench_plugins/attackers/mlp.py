"""The attacker that learns its own features."""

import math
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.losses import as_scores, balanced_loss
from erasebench_plugins.audit.targets import (
    Scores,
    blended,
    correlations,
    fitting_rows,
    targets,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, Count, Positive

_BATCH_SIZE = 128
_STEPS_PER_CHECK = 20
_KEPT_MOMENTS = 4


class MLP(Scorer):
    """A network, trained by Adam until left-out rows stop improving. Its best moments are blended.

    Args:
        hidden: the width of each hidden layer.
        patience: steps without progress after which training has converged.
        steps: a limit for a network that goes on improving.
        learning_rate: Adam's.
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

    def scores(self, attack: erasebench.Attack) -> Scores:
        with training.seeded(attack.seed, attack.device):
            return blended(attack, self._checkpoints(attack))

    def _checkpoints(self, attack: erasebench.Attack) -> list[Scores]:
        """Train, and return the scores of the network at each of its best moments."""
        Y, count = targets(attack), fitting_rows(len(attack.concept))
        labelled, unlabelled = (np.clip(each, -10, 10) for each in attack.standardised)
        rows = training.as_tensor(labelled, attack.device)
        network = _network([rows.shape[1], *self.hidden, Y.shape[1]]).to(attack.device)
        optimiser = torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=0.1, fused=True
        )
        loss_of, batches = balanced_loss(attack), training.batches(count, _BATCH_SIZE)
        moments: list[tuple[float, Array, nn.Module]] = []
        record, record_step = -math.inf, 0
        for step in range(_STEPS_PER_CHECK, self.steps + _STEPS_PER_CHECK, _STEPS_PER_CHECK):
            for batch in islice(batches, _STEPS_PER_CHECK):
                training.descend(optimiser, loss_of(network(rows[batch]), batch))
            with torch.no_grad():
                rehearsed = as_scores(attack, network(rows[count:]).cpu().numpy())
            # Not the loss, which overconfidence raises while the guesses still improve.
            merit = float(correlations(rehearsed, Y[count:]).mean())
            moments.append((merit, rehearsed, training.frozen(network)))
            moments = sorted(moments, key=lambda moment: -moment[0])[:_KEPT_MOMENTS]
            if merit > record + 0.002:
                record, record_step = merit, step
            elif step - record_step >= self.patience:
                break
        return [
            Scores(
                rehearsed, as_scores(attack, training.run_network(kept, unlabelled, attack.device))
            )
            for _, rehearsed, kept in moments
        ]


def _network(widths: Sequence[int]) -> nn.Module:
    """A smooth activation keeps training from magnifying a change in the input's last digits."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])
