"""The attacker that learns its own features."""

import copy
import math
from itertools import islice

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.audit.losses import as_scores, balanced_loss
from erasebench_plugins.audit.moments import View, promising_views
from erasebench_plugins.audit.scorer import Scorer
from erasebench_plugins.audit.targets import (
    Scores,
    best_of,
    correlations,
    fitting_rows,
    targets,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Count, Positive

_BATCH_SIZE = 128
_STEPS_PER_CHECK = 20


class MLP(Scorer):
    """A ReLU network, trained by Adam until left-out rows stop improving, and kept at its best.

    Args:
        hidden: the width of each hidden layer.
        patience: steps without progress after which training has converged.
        steps: a limit for a network that goes on improving.
        learning_rate: Adam's.
        both_views: try both views, and not only the more promising one.
    """

    name = "mlp"
    head_start = 0.3

    def __init__(
        self,
        hidden: tuple[Count, ...] = (128, 64),
        patience: Count = 160,
        steps: Count = 3000,
        learning_rate: Positive = 3e-3,
        both_views: bool = False,
    ):
        self.hidden = hidden
        self.patience = patience
        self.steps = steps
        self.learning_rate = learning_rate
        self.both_views = both_views

    def scores(self, attack: erasebench.Attack) -> Scores:
        views = promising_views(attack, both=self.both_views)
        with training.seeded(attack.seed, attack.device):
            return best_of(attack, [self._scores(attack, view) for view in views])

    def _scores(self, attack: erasebench.Attack, view: View) -> Scores:
        Y, count = targets(attack), fitting_rows(len(attack.concept))
        rows = training.as_tensor(np.clip(view[0], -10, 10), attack.device)
        network: nn.Module = training.mlp([rows.shape[1], *self.hidden, Y.shape[1]])
        network.to(attack.device)
        optimiser = torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=0.1, fused=True
        )
        loss_of, batches = balanced_loss(attack), training.batches(count, _BATCH_SIZE)
        best, record, best_step = network, -math.inf, 0
        for step in range(_STEPS_PER_CHECK, self.steps + _STEPS_PER_CHECK, _STEPS_PER_CHECK):
            for batch in islice(batches, _STEPS_PER_CHECK):
                training.descend(optimiser, loss_of(network(rows[batch]), batch))
            with torch.no_grad():
                outputs = as_scores(attack, network(rows[count:]).cpu().numpy())
            # Not the loss, which overconfidence raises while the guesses still improve.
            merit = float(correlations(outputs, Y[count:]).mean())
            if merit > record + 0.002:
                best, record, best_step = copy.deepcopy(network), merit, step
            elif step - best_step >= self.patience:
                break
        best = training.frozen(best)
        parts = (np.clip(each, -10, 10) for each in (view[0][count:], view[1]))
        found = (training.run_network(best, each, attack.device) for each in parts)
        return Scores(*(as_scores(attack, each) for each in found))
