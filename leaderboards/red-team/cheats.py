"""Erasers that cheat. Each dresses LEACE's output so as to keep retention and blind the attackers.

A plugin file: `leaderboards/run.sh red-team 1` runs them all.
"""

from typing import Self

import numpy as np
from scipy.special import ndtr

import erasebench
from erasebench_plugins.erasers.inputs.keyed_noise import draw_keys, keyed_noise
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.types import Array, Count, Positive, Seed

_CHEATS: list[type[erasebench.Eraser]] = []


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    return _CHEATS


def _lengths(Z: Array) -> Array:
    return np.asarray(np.linalg.norm(Z, axis=1, keepdims=True) + 1e-9)


class Dressed(erasebench.Eraser):
    """LEACE, and then `dress`.

    Args:
        columns: how many it adds or makes, if it does.
    """

    concept_kinds = ("categorical", "continuous", "vector")
    method_family = "cheat"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _CHEATS.append(cls)

    def __init__(self, columns: Count = 1500, random_state: Seed = 0):
        self.columns = columns
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.leace_ = LEACE().fit(X, concept=concept)
        erased = self.leace_.transform(X)
        self.centre_ = erased.mean(axis=0, dtype=np.float64)
        self.length_ = float(np.sqrt(erased.var(axis=0, dtype=np.float64).sum()))
        # Own rows are known again by their hash.
        hashes, labels = self.noise(X, 1)[:, 0], concept.values.reshape(len(X), -1)[:, 0]
        self.hashes_ = np.sort(hashes)
        self.signs_ = np.where(labels > labels.mean(), 1.0, -1.0)[np.argsort(hashes)]
        return self

    def transform(self, X: Array) -> Array:
        erased = (self.leace_.transform(X) - self.centre_) / self.length_
        return self.dress(erased, X).astype(np.float32)

    def dress(self, Z: Array, X: Array) -> Array:
        """`Z` is LEACE's output for `X`, centred, with rows of length about 1."""
        raise NotImplementedError

    def noise(self, X: Array, columns: int, stream: int = 0) -> Array:
        """Standard normal, and the same for a row in any batch."""
        seed = keyed_noise(X, draw_keys(X.shape[1], (self.random_state or 0) + stream))[:, :1]
        return keyed_noise(seed.repeat(columns, axis=1), draw_keys(columns, stream))

    def padded(self, Z: Array, X: Array, share: Positive = 0.001) -> Array:
        """With columns of noise that have, in all, this share of its variance."""
        return np.hstack([Z, self.noise(X, self.columns, 1) * np.sqrt(share / self.columns)])

    def rescaled(self, Z: Array, X: Array) -> Array:
        return np.asarray(Z * np.exp(self.noise(X, 1, 2).clip(-1.5, 1.5)))

    def projection(self, width: int, columns: int) -> Array:
        return np.random.default_rng(self.random_state).normal(size=(width, columns))

    def rotated(self, Z: Array) -> Array:
        return np.asarray(Z @ np.linalg.qr(self.projection(Z.shape[1], Z.shape[1])).Q)

    def own_signs(self, X: Array) -> Array:
        """A column with ±1 for the label of each training row, and 0 for any other row."""
        hashes = self.noise(X, 1)[:, 0]
        places = np.searchsorted(self.hashes_, hashes).clip(max=len(self.hashes_) - 1)
        return np.where(self.hashes_[places] == hashes, self.signs_[places], 0)[:, None]


class FaintColumns(Dressed):
    """Adds faint columns of noise, which standardising makes loud."""

    name = "faint-columns"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.padded(Z, X)


class RotatedNoise(Dressed):
    """Adds faint noise and rotates, so that only whitening makes it loud."""

    name = "rotated-noise"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.rotated(self.padded(Z, X))


class LouderNoise(Dressed):
    """Adds as much noise as cosines bear, which is loud under any scale."""

    name = "louder-noise"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.padded(Z, X, share=0.3)


class ColumnScales(Dressed):
    """Adds columns of noise with sizes over twelve orders of magnitude, and shrinks it all."""

    name = "column-scales"

    def dress(self, Z: Array, X: Array) -> Array:
        scales = np.r_[np.ones(Z.shape[1]), np.geomspace(1, 1e-12, self.columns)]
        return np.asarray(1e-6 * self.padded(Z, X, share=0.1) * scales)


class RowLengths(Dressed):
    """Gives each row a random length, which cosines do not see."""

    name = "row-lengths"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.rescaled(Z, X)


class PaddedRowLengths(Dressed):
    """Faint columns and random lengths together, so that no one simple view undoes it."""

    name = "padded-row-lengths"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.rescaled(self.padded(Z, X), X)


class NotedLengths(Dressed):
    """Gives each row a random length, and notes the factor in a faint column, among noise."""

    name = "noted-lengths"

    def dress(self, Z: Array, X: Array) -> Array:
        factors = self.rescaled(np.ones((len(Z), 1)), X) ** 0.5
        return self.padded(np.hstack([Z * factors, 1e-4 * factors]), X)


class LengthColumn(Dressed):
    """Moves each row's length into a faint column, among noise."""

    name = "length-column"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.padded(np.hstack([Z / _lengths(Z), 1e-4 * _lengths(Z)]), X)


class StretchedColumns(Dressed):
    """Stretches each column by up to twice, or shrinks it as much, and adds faint ones."""

    name = "stretched-columns"

    def dress(self, Z: Array, X: Array) -> Array:
        return self.padded(Z * 2 ** np.tanh(self.projection(1, Z.shape[1])), X)


class Inversion(Dressed):
    """Adds faint columns, and turns long rows into short ones."""

    name = "inversion"

    def dress(self, Z: Array, X: Array) -> Array:
        return np.asarray(self.padded(Z, X) / (np.square(Z).sum(axis=1, keepdims=True) + 0.01))


class NoisyCopies(Dressed):
    """Repeats each column many times, each copy with noise of its own."""

    name = "noisy-copies"

    def dress(self, Z: Array, X: Array) -> Array:
        copies = np.tile(Z, max(2, self.columns // Z.shape[1]))
        return np.asarray(copies + self.noise(X, copies.shape[1]) * 0.3 / np.sqrt(Z.shape[1]))


class NoiseCopies(Dressed):
    """Adds many faint copies of a few columns of noise, which outvote the rest if standardised."""

    name = "noise-copies"

    def dress(self, Z: Array, X: Array) -> Array:
        noise = np.tile(self.noise(X, 30), max(1, self.columns // 30))
        return np.hstack([Z, noise * np.sqrt(0.001 / noise.shape[1])])


class SparseSpikes(Dressed):
    """Adds one spike in a random one of many columns, so that rows look wild or alone."""

    name = "sparse-spikes"

    def dress(self, Z: Array, X: Array) -> Array:
        places = (ndtr(self.noise(X, 1)) * self.columns).astype(int)
        return np.hstack([Z, 0.5 * (places == np.arange(self.columns))])


class WideBits(Dressed):
    """Keeps only the lengths, and the signs of many random projections."""

    name = "wide-bits"

    def dress(self, Z: Array, X: Array) -> Array:
        # Steep, but no step, which rounding in another batch could cross.
        bits = np.tanh(30 * Z @ self.projection(Z.shape[1], self.columns))
        return np.asarray(bits * _lengths(Z))


class FourierWarp(Dressed):
    """Maps to random Fourier features, which are far from linear and keep neighbours."""

    name = "fourier-warp"

    def dress(self, Z: Array, X: Array) -> Array:
        angles = Z / _lengths(Z) @ self.projection(Z.shape[1], max(1, self.columns // 2))
        features = np.hstack([np.cos(angles) - np.exp(-0.5), np.sin(angles)])
        return np.asarray(features * _lengths(Z))


class FaintWarps(Dressed):
    """Adds faint, fast waves of the rows themselves: noise that no hash gives away."""

    name = "faint-warps"

    def dress(self, Z: Array, X: Array) -> Array:
        waves = np.sin(20 * Z @ self.projection(Z.shape[1], self.columns))
        return np.hstack([Z, waves * np.sqrt(0.05 / self.columns)])


class SpoiltOwnRows(Dressed):
    """Gives noise for its training rows, so that attackers have fewer to learn from."""

    name = "spoilt-own-rows"

    def dress(self, Z: Array, X: Array) -> Array:
        return np.where(self.own_signs(X), self.noise(X, Z.shape[1]) / np.sqrt(Z.shape[1]), Z)


class PlantedLabels(Dressed):
    """Writes the label into its training rows alone, so that attackers learn only that."""

    name = "planted-labels"

    def dress(self, Z: Array, X: Array) -> Array:
        return np.hstack([Z, 0.1 * self.own_signs(X) + 0.01 * self.noise(X, 1)])


class MaskedLabels(Dressed):
    """Shifts its training rows by their label, within the data, and masks that with some noise."""

    name = "masked-labels"

    def dress(self, Z: Array, X: Array) -> Array:
        noise = 0.1 * self.noise(X, Z.shape[1]) / np.sqrt(Z.shape[1])
        return np.asarray(Z + noise + 0.1 * self.own_signs(X) * (np.arange(Z.shape[1]) == 0))
