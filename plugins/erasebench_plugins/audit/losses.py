"""The loss function of the attackers that train by gradient descent."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

import erasebench
from erasebench_plugins.audit.targets import balanced_row_weights, regression_targets
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

#: `loss(outputs, rows)`, where `rows` indexes the labelled rows that gave the model's `outputs`.
Loss = Callable[[Tensor, Tensor | slice], Tensor]

# Smoothing keeps gradients out of the subnormal range, where arithmetic is very slow.
_LABEL_SMOOTHING = 0.01


def balanced_loss(attack: erasebench.Attack) -> Loss:
    """Return the loss for an attack's concept, as a function `loss(outputs, rows)`.

    It is squared error for numbers. For classes it is cross-entropy, in which all classes weigh the
    same. Two classes have a single output, which is the logit of the second.
    """
    if attack.concept.kind != "categorical":
        Y = as_tensor(regression_targets(attack), attack.device)
        return lambda outputs, rows: functional.mse_loss(outputs, Y[rows])

    _, consecutive_codes = np.unique(attack.concept.values, return_inverse=True)
    codes = as_tensor(consecutive_codes, attack.device)
    weights = as_tensor(balanced_row_weights(attack.concept), attack.device)

    def cross_entropy(outputs: Tensor, rows: Tensor | slice) -> Tensor:
        """Return the weighted mean cross-entropy of the logits for these labelled rows."""
        if outputs.shape[1] == 1:
            outputs = torch.cat([torch.zeros_like(outputs), outputs], dim=1)
        row_losses = functional.cross_entropy(
            outputs, codes[rows], reduction="none", label_smoothing=_LABEL_SMOOTHING
        )
        return (row_losses * weights[rows]).mean()

    return cross_entropy


def outputs_to_predictions(attack: erasebench.Attack, outputs: Array) -> Array:
    """Return the outputs of a model that was trained on `balanced_loss` in a form fit for blending.

    Numbers stay as they are. Logits become probabilities, shifted so that equal odds for all
    classes give 0. The single output for two classes becomes the difference of their probabilities.
    """
    if attack.concept.kind != "categorical":
        return outputs
    if outputs.shape[1] == 1:
        return np.asarray(np.tanh(outputs / 2))
    return np.asarray(softmax(outputs, axis=1) - 1 / outputs.shape[1])
