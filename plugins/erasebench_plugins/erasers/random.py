"""The control that keeps nothing."""

from typing import Self

import numpy as np
from scipy.special import ndtri

import erasebench
from erasebench_plugins.common.types import Array, Seed


class Random(erasebench.Eraser):
    """Replace each vector with standard normal noise.

    The noise is a keyed hash of the row, so a row gets the same output in any batch.
    """

    name = "random"
    concept_kinds = ("categorical", "continuous", "vector")
    is_control = True

    def __init__(self, random_state: Seed = None):
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        rng = np.random.default_rng(self.random_state)
        self.keys_ = rng.integers(2**64, size=(2, X.shape[1]), dtype=np.uint64)
        return self

    def transform(self, X: Array) -> Array:
        bits = (X.astype(np.float64) + 0.0).view(np.uint64)  # Adding 0 turns −0 into 0.
        row_hashes = _scramble(bits ^ self.keys_[0]).sum(axis=1, keepdims=True)
        uniform = ((_scramble(row_hashes + self.keys_[1]) >> 12) + 0.5) / 2**52
        return np.asarray(ndtri(uniform), dtype=X.dtype)


def _scramble(bits: Array) -> Array:
    """The SplitMix64 finaliser: each input bit flips about half of the output bits."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))
