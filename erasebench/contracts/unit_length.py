"""Vectors of length 1, which a search by dot product relies on."""

import numpy as np

from erasebench.arrays import Array

# Half precision, or a file with three decimals, moves a length by less than this.
_TOLERANCE = 5e-3
# Two such columns are a sine and a cosine.
_FEWEST_COLUMNS = 3
#: A shorter vector stays short, as in `torch.nn.functional.normalize`.
SHORTEST = 1e-12


def have_unit_length(X: Array, rows: Array | slice) -> bool:
    """Return whether these rows of X were scaled to length 1. A row of zeros may be among them."""
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X)[rows])
    is_unit = np.abs(lengths - 1) < _TOLERANCE
    if X.shape[1] < _FEWEST_COLUMNS or not is_unit.any() or lengths[~is_unit].any():
        return False
    is_one_hot = (X.max(axis=1)[rows] == lengths).all()
    return not is_one_hot


def with_unit_length(Z: Array) -> Array:
    """Return the rows, each scaled to length 1."""
    lengths = np.linalg.norm(Z.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(Z / np.maximum(lengths, SHORTEST), Z.dtype)
