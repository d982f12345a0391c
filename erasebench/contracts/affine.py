"""Read an affine map off a fitted eraser, and tell whether an output stays in its input's space."""

from typing import TYPE_CHECKING, Any

import numpy as np

from erasebench.arrays import Array, as_matrix
from erasebench.errors import InputError

if TYPE_CHECKING:
    from torch import nn

# Long steps keep an offset's rounding out of the slopes.
_STEP = 1024.0


def linear_layer(eraser: Any) -> "nn.Module":
    from erasebench.contracts.modules import linear  # Late, since it loads torch.

    def erased(rows: Array) -> Array:
        return as_matrix(eraser.transform(rows.copy())).astype(np.float64)

    width = eraser.n_features_in_
    units = np.ones(width) if eraser._scales is None else eraser._scales
    bias = erased(np.zeros((1, width)))[0]
    weight = (erased(_STEP * np.diag(units)) - bias) / (_STEP * units[:, None])
    for scale in (1e-2, 1, 1e2):
        rows = scale * units * np.random.default_rng(0).normal(size=(64, width))
        expected = erased(rows)
        if not np.allclose(rows @ weight + bias, expected, 0, 1e-4 * np.abs(expected).max()):
            raise InputError(
                f"{eraser.name} is not affine, and defines no to_torch of its own. Use transform."
            )
    return linear(weight, bias)


def is_same_space(X: Array, Z: Array) -> bool:
    """Whether Z is X less a part, as after a projection, so that a model of X can read it."""
    if X.shape != Z.shape:
        return False
    X, Z = X[:2000].astype(np.float64), Z[:2000].astype(np.float64)
    shift = np.square(X.mean(axis=0) - Z.mean(axis=0)).sum()
    X, Z = X - X.mean(axis=0), Z - Z.mean(axis=0)
    shared, own = (X * Z).sum(), np.square(Z).sum()
    return bool(0.8 * own < shared < 1.25 * own and shift <= X.var(axis=0).sum())
