"""Gaussian noise that is a hash of the row, so that a row gets the same noise in any batch.

The hash depends on random keys, which an eraser draws when it is fitted.
"""

import numpy as np
from scipy.special import ndtri

from erasebench_plugins.types import Array


def draw_keys(width: int, random_state: int | None) -> Array:
    """Return random 64-bit keys of shape (2, width): one for each input and each output column."""
    return np.random.default_rng(random_state).integers(2**64, size=(2, width), dtype=np.uint64)


def keyed_noise(X: Array, keys: Array) -> Array:
    """Return standard normal noise in the shape of X. Equal rows get equal noise."""
    input_keys, output_keys = keys
    bits = (X.astype(np.float64) + 0.0).view(np.uint64)  # Adding 0 turns −0 into 0.
    row_hashes = _scramble(bits ^ input_keys).sum(axis=1, keepdims=True)
    # The top 52 bits give a uniform number that is strictly between 0 and 1.
    uniform = ((_scramble(row_hashes + output_keys) >> 12) + 0.5) / 2**52
    return np.asarray(ndtri(uniform))  # The inverse of the normal CDF.


def _scramble(bits: Array) -> Array:
    """Hash 64-bit integers by SplitMix64's finaliser: any input bit flips about half the output."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))
