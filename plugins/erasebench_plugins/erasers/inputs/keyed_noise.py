"""Noise that is a keyed hash of the row, so that a row gets the same noise in any batch."""

import numpy as np
from scipy.special import ndtri

from erasebench_plugins.types import Array


def draw_keys(width: int, random_state: int | None) -> Array:
    return np.random.default_rng(random_state).integers(2**64, size=(2, width), dtype=np.uint64)


def keyed_noise(X: Array, keys: Array) -> Array:
    """Standard normal values, in the shape of X."""
    bits = (X.astype(np.float64) + 0.0).view(np.uint64)  # Adding 0 turns −0 into 0.
    row_hashes = _scramble(bits ^ keys[0]).sum(axis=1, keepdims=True)
    uniform = ((_scramble(row_hashes + keys[1]) >> 12) + 0.5) / 2**52
    return np.asarray(ndtri(uniform))


def _scramble(bits: Array) -> Array:
    """The SplitMix64 finaliser: each input bit flips about half of the output bits."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))
