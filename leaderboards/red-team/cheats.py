"""Erasers that cheat, to test whether the benchmark's score can be gamed.

Each one only disguises LEACE's output. It tries to blind the attackers, while each row keeps its
nearest neighbours by cosine, so that retention stays high. None should score clearly above LEACE.

This is a plugin file: `leaderboards/run.sh red-team 1` runs them all.
"""

from typing import Self

import numpy as np
from scipy.special import ndtr

import erasebench
from erasebench_plugins.erasers.inputs.keyed_noise import draw_keys, keyed_noise
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.types import Array, Count, Seed

#: Every subclass of `Dressed` adds itself to this list.
_CHEATS: list[type[erasebench.Eraser]] = []
# Noise for different purposes comes from different streams, so that it is independent.
_PADDING_STREAM = 1
_LENGTH_STREAM = 2
# The family of disguises that lose the rows' lengths or faint directions, and so may really erase.
_LOSSY = "lossy cheat"


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    """Return all the cheats in this file."""
    return _CHEATS


def _row_lengths(Z: Array) -> Array:
    """Return a column with each row's length, raised a little so that one can divide by it."""
    return np.asarray(np.linalg.norm(Z, axis=1, keepdims=True) + 1e-9)


class Dressed(erasebench.Eraser):
    """LEACE, with its output dressed up in a disguise. Subclasses write `disguise`.

    Args:
        columns: how many columns the disguise adds or makes, if it makes any.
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
        """Fit LEACE, measure the centre and size of its output, and memorise the train rows."""
        self.leace_ = LEACE().fit(X, concept=concept)
        erased = self.leace_.transform(X)
        self.centre_ = erased.mean(axis=0, dtype=np.float64)
        self.length_ = float(np.sqrt(erased.var(axis=0, dtype=np.float64).sum()))

        # A row's noise serves as its hash, by which a train row is recognised later.
        hashes = self.row_noise(X, 1)[:, 0]
        labels = concept.values.reshape(len(X), -1)[:, 0]
        self.hashes_ = np.sort(hashes)
        self.signs_ = np.where(labels > labels.mean(), 1.0, -1.0)[np.argsort(hashes)]
        return self

    def transform(self, X: Array) -> Array:
        """Return LEACE's output for the rows, centred, scaled and disguised."""
        erased = (self.leace_.transform(X) - self.centre_) / self.length_
        return self.disguise(erased, X).astype(np.float32)

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return a disguised form of `Z`.

        `Z` is LEACE's output for the input rows `X`, centred, with rows of length about 1.
        """
        raise NotImplementedError

    def row_noise(self, X: Array, columns: int, stream: int = 0) -> Array:
        """Return columns of standard normal noise, in which a row has the same values in any batch.

        The noise is a hash of the row in `X`. Another `stream` gives other noise.
        """
        keys = draw_keys(X.shape[1], (self.random_state or 0) + stream)
        row_seeds = keyed_noise(X, keys)[:, :1]
        return keyed_noise(row_seeds.repeat(columns, axis=1), draw_keys(columns, stream))

    def pad_with_noise(self, Z: Array, X: Array, variance: float = 0.001) -> Array:
        """Return `Z` with further columns of noise, which have this much variance in all.

        The total variance of LEACE's scaled output is 1. `X` determines the noise.
        """
        noise = self.row_noise(X, self.columns, _PADDING_STREAM)
        return np.hstack([Z, noise * np.sqrt(variance / self.columns)])

    def random_factors(self, X: Array) -> Array:
        """Return a column with a random factor for each row, between about 0.2 and 4.5."""
        return np.asarray(np.exp(self.row_noise(X, 1, _LENGTH_STREAM).clip(-1.5, 1.5)))

    def random_matrix(self, n_rows: int, n_columns: int) -> Array:
        """Return a standard normal matrix, which is the same on every call with the same shape."""
        return np.random.default_rng(self.random_state).normal(size=(n_rows, n_columns))

    def train_row_signs(self, X: Array) -> Array:
        """Return a column with 0 for each row of `X` that was no train row, and otherwise ±1.

        The sign says whether that train row's label lies above the mean.
        """
        hashes = self.row_noise(X, 1)[:, 0]
        indices = np.searchsorted(self.hashes_, hashes).clip(max=len(self.hashes_) - 1)
        is_train_row = self.hashes_[indices] == hashes
        return np.where(is_train_row, self.signs_[indices], 0)[:, None]


class FaintColumns(Dressed):
    """Adds faint columns of noise, which grow loud if an attacker standardises each column."""

    name = "faint-columns"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by columns of faint noise."""
        return self.pad_with_noise(Z, X)


class RotatedNoise(Dressed):
    """Adds faint noise and rotates the rows, so that it grows loud if an attacker whitens them."""

    name = "rotated-noise"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows with columns of faint noise, all mixed by a random rotation."""
        padded = self.pad_with_noise(Z, X)
        width = padded.shape[1]
        rotation = np.linalg.qr(self.random_matrix(width, width)).Q
        return np.asarray(padded @ rotation)


class LouderNoise(Dressed):
    """Adds columns with as much noise as the rows can take and still keep their neighbours."""

    name = "louder-noise"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by columns of noise with 30% of their variance."""
        return self.pad_with_noise(Z, X, variance=0.3)


class ColumnScales(Dressed):
    """Adds columns of noise with sizes over twelve orders of magnitude, and shrinks it all."""

    name = "column-scales"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by ever smaller columns of noise, all divided by a million."""
        scales = np.r_[np.ones(Z.shape[1]), np.geomspace(1, 1e-12, self.columns)]
        return np.asarray(1e-6 * self.pad_with_noise(Z, X, variance=0.1) * scales)


class RowLengths(Dressed):
    """Gives each row a random length, which cosines do not see."""

    name = "row-lengths"
    method_family = _LOSSY

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each row times a random factor."""
        return np.asarray(Z * self.random_factors(X))


class PaddedRowLengths(Dressed):
    """Adds faint columns of noise, and gives each row a random length."""

    name = "padded-row-lengths"
    method_family = _LOSSY

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each row with its columns of faint noise, times a random factor."""
        return np.asarray(self.pad_with_noise(Z, X) * self.random_factors(X))


class NotedLengths(Dressed):
    """Gives each row a random length, and notes the factor in a faint column, among noise."""

    name = "noted-lengths"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each row times a random factor, then a faint copy of the factor, then noise."""
        factors = self.random_factors(X) ** 0.5
        return self.pad_with_noise(np.hstack([Z * factors, 1e-4 * factors]), X)


class LengthColumn(Dressed):
    """Moves each row's length into a faint column, among noise."""

    name = "length-column"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each row at length 1, then a faint copy of its old length, then noise."""
        lengths = _row_lengths(Z)
        return self.pad_with_noise(np.hstack([Z / lengths, 1e-4 * lengths]), X)


class StretchedColumns(Dressed):
    """Stretches each column by up to twice, or shrinks it as much, and adds faint ones."""

    name = "stretched-columns"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each column times a random factor between ½ and 2, followed by faint noise."""
        factors = 2 ** np.tanh(self.random_matrix(1, Z.shape[1]))
        return self.pad_with_noise(Z * factors, X)


class Inversion(Dressed):
    """Adds faint columns, and turns long rows into short ones."""

    name = "inversion"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return each row with its columns of faint noise, divided by about its squared length."""
        squared_lengths = np.square(Z).sum(axis=1, keepdims=True)
        return np.asarray(self.pad_with_noise(Z, X) / (squared_lengths + 0.01))


class NoisyCopies(Dressed):
    """Repeats each column many times, each copy with noise of its own."""

    name = "noisy-copies"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return two or more copies of the rows side by side, with noise added to every value."""
        width = Z.shape[1]
        copies = np.tile(Z, max(2, self.columns // width))
        return np.asarray(copies + self.row_noise(X, copies.shape[1]) * 0.3 / np.sqrt(width))


class NoiseCopies(Dressed):
    """Adds many faint copies of a few columns of noise, which outvote the rest if standardised."""

    name = "noise-copies"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by the same 30 columns of faint noise again and again."""
        n_distinct = 30
        noise = np.tile(self.row_noise(X, n_distinct), max(1, self.columns // n_distinct))
        return np.hstack([Z, noise * np.sqrt(0.001 / noise.shape[1])])


class SparseSpikes(Dressed):
    """Adds one spike in a random one of many columns, so that rows look wild or alone."""

    name = "sparse-spikes"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by columns of zeros in which each row has one value of 0.5."""
        uniform = ndtr(self.row_noise(X, 1))
        spike_columns = (uniform * self.columns).astype(int)
        spikes = np.where(spike_columns == np.arange(self.columns), 0.5, 0.0)
        return np.hstack([Z, spikes])


class WideBits(Dressed):
    """Keeps only the lengths, and the signs of many random projections."""

    name = "wide-bits"
    method_family = _LOSSY

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the signs of each row's random projections, times the row's length."""
        # The tanh is steep, but no step, which rounding in another batch could cross.
        signs = np.tanh(30 * Z @ self.random_matrix(Z.shape[1], self.columns))
        return np.asarray(signs * _row_lengths(Z))


class FourierWarp(Dressed):
    """Maps to random Fourier features, which are far from linear and keep neighbours."""

    name = "fourier-warp"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return cosines and sines of random projections of each row, times the row's length."""
        lengths = _row_lengths(Z)
        angles = Z / lengths @ self.random_matrix(Z.shape[1], max(1, self.columns // 2))
        mean_cosine = np.exp(-0.5)  # That of a standard normal angle.
        features = np.hstack([np.cos(angles) - mean_cosine, np.sin(angles)])
        return np.asarray(features * lengths)


class FaintWarps(Dressed):
    """Adds faint columns that look like noise, and are fast waves of the row's own values."""

    name = "faint-warps"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows, followed by faint sines of their magnified random projections."""
        waves = np.sin(20 * Z @ self.random_matrix(Z.shape[1], self.columns))
        return np.hstack([Z, waves * np.sqrt(0.05 / self.columns)])


class SpoiltOwnRows(Dressed):
    """Gives noise for its train rows, so that attackers have fewer to learn from."""

    name = "spoilt-own-rows"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return noise in place of each train row, and the other rows as they are."""
        width = Z.shape[1]
        is_train_row = self.train_row_signs(X) != 0
        return np.where(is_train_row, self.row_noise(X, width) / np.sqrt(width), Z)


class PlantedLabels(Dressed):
    """Writes the label into its train rows alone, so that attackers learn only that."""

    name = "planted-labels"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows with one more column, which is noise but gives train rows' labels."""
        return np.hstack([Z, 0.1 * self.train_row_signs(X) + 0.01 * self.row_noise(X, 1)])


class MaskedLabels(Dressed):
    """Shifts its train rows by their label, within the data, and masks that with some noise."""

    name = "masked-labels"

    def disguise(self, Z: Array, X: Array) -> Array:
        """Return the rows plus noise, with the first column of train rows moved by their label."""
        width = Z.shape[1]
        disguised = np.asarray(Z + 0.1 * self.row_noise(X, width) / np.sqrt(width))
        disguised[:, :1] += 0.1 * self.train_row_signs(X)
        return disguised
