"""A fitted eraser as an edit of a model's states: a torch module whose output has their space."""

from contextlib import suppress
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

#: A weight, with a row for each column of the eraser's output, and a bias.
WayBack = tuple[Array, Array]
ORACLE = "An oracle needs each state's concept, which a running model does not have."


def stays_in_space(eraser: Any, X: Array, Z: Array) -> bool:
    return X.shape == Z.shape and (eraser.keeps_axes or is_same_space(X, Z))


def way_back(X: Array, Z: Array) -> WayBack:
    """A ridge regression from an eraser's output to its input. Left-out rows choose the penalty."""
    Z = Z.astype(np.float64)
    mean_square = float(Z.var(axis=0).mean()) * len(Z) or 1.0
    model = RidgeCV(alphas=mean_square * np.logspace(-6, 0, 7)).fit(Z, X.astype(np.float64))
    return np.reshape(model.coef_, (X.shape[1], -1)).T.copy(), model.intercept_


def as_edit(eraser: Any, back: WayBack | None) -> nn.Module:
    if eraser.needs_concept:
        raise Unavailable(ORACLE)
    module: nn.Module = _ThroughNumPy(eraser)
    with suppress(InputError):  # It has no torch form.
        module = eraser.to_torch()
    return Sequential(module, *([] if back is None else [linear(*back)])).eval()


class _ThroughNumPy(nn.Module):
    def __init__(self, eraser: Any) -> None:
        super().__init__()
        self._eraser = eraser

    def forward(self, x: Tensor) -> Tensor:
        z: Tensor = _WithoutGradient.apply(x, self._eraser)  # type: ignore[no-untyped-call]
        return z


class _WithoutGradient(torch.autograd.Function):
    """Detaching would give wrong gradients in silence."""

    @staticmethod
    def forward(context: Any, x: Tensor, eraser: Any) -> Tensor:
        context.eraser_name = eraser.name
        return torch.tensor(erase(eraser, to_numpy(x.float()))).float().to(x.device)

    @staticmethod
    def backward(context: Any, *_: Any) -> None:
        raise InputError(
            f"{context.eraser_name} has no torch form, so no gradient passes through it. Choose an "
            "eraser that is affine or has a to_torch."
        )
