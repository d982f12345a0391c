"""Recognise and restore vectors of length 1, which a search by dot product relies on."""

import numpy as np

from erasebench.arrays import Array

# Half precision, or a file with three decimals, moves a length by less than this.
_TOLERANCE = 5e-3
# Two columns whose rows have length 1 are a sine and a cosine, and no embedding.
_FEWEST_COLUMNS = 3
#: A vector that is shorter than this stays short, as in `torch.nn.functional.normalize`.
SHORTEST_LENGTH = 1e-12


def have_unit_length(X: Array, rows: Array | slice) -> bool:
    """Return whether the selected rows of X were scaled to length 1.

    Rows of zeros may be among them. One-hot rows do not count, since nobody scaled them.
    """
    if X.shape[1] < _FEWEST_COLUMNS:
        return False
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X)[rows])
    is_unit = np.abs(lengths - 1) < _TOLERANCE
    has_other_lengths = lengths[~is_unit].any()  # A length of 0 does not count.
    if has_other_lengths or not is_unit.any():
        return False
    # A row's largest value equals its length only if all its other values are 0.
    is_one_hot = (X.max(axis=1)[rows] == lengths).all()
    return not is_one_hot


def with_unit_length(Z: Array) -> Array:
    """Return Z with each row scaled to length 1, in the same dtype."""
    lengths = np.linalg.norm(Z.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(Z / np.maximum(lengths, SHORTEST_LENGTH), Z.dtype)
