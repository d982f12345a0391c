"""The loss of the attackers that descend a gradient."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

import erasebench
from erasebench_plugins.audit.targets import row_weights, targets
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

Loss = Callable[[Tensor, Tensor | slice], Tensor]


def balanced_loss(attack: erasebench.Attack) -> Loss:
    """`loss(outputs, rows)`: cross-entropy with classes weighted equally, or squared error."""
    if attack.concept.kind != "categorical":
        Y = as_tensor(targets(attack), attack.device)
        return lambda outputs, rows: functional.mse_loss(outputs, Y[rows])
    codes = as_tensor(np.unique(attack.concept.values, return_inverse=True)[1], attack.device)
    weights = as_tensor(row_weights(attack.concept), attack.device)

    def cross_entropy(outputs: Tensor, rows: Tensor | slice) -> Tensor:
        if outputs.shape[1] == 1:
            outputs = torch.cat([torch.zeros_like(outputs), outputs], dim=1)
        # Smoothing keeps gradients out of the subnormal range, where arithmetic is very slow.
        each = functional.cross_entropy(
            outputs, codes[rows], reduction="none", label_smoothing=0.01
        )
        return (each * weights[rows]).mean()

    return cross_entropy


def as_scores(attack: erasebench.Attack, outputs: Array) -> Array:
    """Numbers stay. Logits become probabilities, centred on an even guess."""
    if attack.concept.kind != "categorical":
        return outputs
    if outputs.shape[1] == 1:
        return np.asarray(np.tanh(outputs / 2))
    return np.asarray(softmax(outputs, axis=1) - 1 / outputs.shape[1])
