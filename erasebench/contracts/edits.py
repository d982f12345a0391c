"""Turn a fitted eraser into an edit: a torch module that replaces a model's hidden states.

The model's next layer must be able to read the edited states. So if an eraser's output is in
another space than its input, the edit ends with a linear map back to the input's space.
"""

from typing import Any

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.affine import is_same_space
from erasebench.contracts.batches import erase
from erasebench.contracts.modules import Sequential, linear
from erasebench.errors import InputError, Unavailable

#: The weight and the bias that map an eraser's output Z back to its input: `Z @ weight + bias`.
WayBack = tuple[Array, Array]
#: Tells users why an oracle, an eraser that needs each row's concept, cannot edit a model.
ORACLE_REASON = "An oracle needs each state's concept, which a running model does not have."
# The ridge penalties to try, as shares of a column's mean sum of squares.
_RELATIVE_PENALTIES = np.logspace(-6, 0, 7)


def stays_in_space(eraser: Any, X: Array, Z: Array) -> bool:
    """Return whether a model can read the eraser's output Z in place of its input X."""
    if X.shape != Z.shape:
        return False
    return bool(eraser.keeps_axes or is_same_space(X, Z))


def fit_way_back(X: Array, Z: Array) -> WayBack:
    """Fit a ridge regression from an eraser's output Z to its input X.

    Leave-one-out cross-validation chooses the penalty.
    """
    Z = Z.astype(np.float64)
    sum_of_squares = float(Z.var(axis=0).mean()) * len(Z)
    if sum_of_squares == 0:  # The output is constant, but the penalties must be positive.
        sum_of_squares = 1.0
    model = RidgeCV(alphas=sum_of_squares * _RELATIVE_PENALTIES).fit(Z, X.astype(np.float64))
    weight = np.reshape(model.coef_, (X.shape[1], -1)).T.copy()
    return weight, model.intercept_


def as_edit(eraser: Any, back: WayBack | None) -> nn.Module:
    """Return a module that runs the eraser, and then the linear map `back` if there is one.

    Raise `Unavailable` for an eraser that needs each row's concept.
    """
    if eraser.needs_concept:
        raise Unavailable(ORACLE_REASON)
    try:
        layers = [eraser.to_torch()]
    except InputError:  # The eraser has no torch form.
        layers = [_ThroughNumPy(eraser)]
    if back is not None:
        weight, bias = back
        layers.append(linear(weight, bias))
    return Sequential(*layers).eval()


class _ThroughNumPy(nn.Module):
    """A module that calls an eraser's `transform`, for erasers that have no torch form."""

    def __init__(self, eraser: Any) -> None:
        super().__init__()
        self._eraser = eraser

    def forward(self, x: Tensor) -> Tensor:
        """Return the erased rows."""
        z: Tensor = _WithoutGradient.apply(x, self._eraser)  # type: ignore[no-untyped-call]
        return z


class _WithoutGradient(torch.autograd.Function):
    """A call of `transform` that refuses a backward pass.

    Detaching the tensor instead would give wrong gradients in silence.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, eraser: Any) -> Tensor:
        """Erase the rows in NumPy, and return them as float32 on the device of x."""
        context.eraser_name = eraser.name
        Z = erase(eraser, to_numpy(x.float()))
        return torch.tensor(Z).float().to(x.device)

    @staticmethod
    def backward(context: Any, *_: Any) -> None:
        """Raise `InputError`, since no gradient passes through NumPy."""
        raise InputError(
            f"{context.eraser_name} has no torch form, so no gradient passes through it. Choose an "
            "eraser that is affine or has a to_torch."
        )
