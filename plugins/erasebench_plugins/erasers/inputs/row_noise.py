"""Gaussian noise that is a keyed hash of the input row, the same in torch and in ONNX Runtime.

Fresh noise on each call could be averaged away, so a row always gets the same. ONNX cannot read a
float's bits, as `keyed_noise.py` does. So each column is cut into steps, which puts the row into a
*cell* of a grid, and the cell's whole numbers are hashed with sums, products and remainders.

The hash is not a cryptographic one. Whoever has the module has the key.
"""

import hashlib
import math

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.numerics.streaming import Moments, compute_in_blocks
from erasebench_plugins.types import Array

# Each round of the hash has its own prime, so that the rounds are no polynomial together. All are
# below 2³¹, so no product overflows 64 bits.
_PRIMES = (2_147_483_647, 2_147_483_629, 2_147_483_587)
# Cells are numbered from 0 to twice this. Values that lie further out share the outermost cells.
_MIDDLE_CELL = 2**30
# A grid has about this many steps per standard deviation. On a coarse grid, an encoder's rounding
# errors seldom change the cell, but tables need a fine one to tell their rows apart.
_COARSE_GRIDS = (1, 2**4, 2**8)
_FINE_GRID = 2**20
# A grid is too coarse if more than this share of the rows meet a different row in their cell.
_MOST_CROWDED = 1e-3
# Rows count as equal if no column differs by more than this share of its standard deviation.
_ROUNDING = 1e-4
# The user is told if more than this share of the train rows have an equal.
_MANY_REPEATS = 0.05


class RowNoise(nn.Module):
    """A module that gives each row standard normal noise. Equal rows get equal noise.

    Rows are first rounded to float32, which is what a shipped model gets.

    Args:
        X: the train rows. They decide the grid and are part of the key, so that the key cannot be
            guessed without them.
        width: the number of columns of noise.
        salt: the rest of the key. It should hold the seed, and all settings of the eraser: two
            outputs with the same noise could be subtracted from each other.

    Attributes:
        repeated_share: the share of the train rows that have the same noise as another one.
    """

    #: Each column's steps per unit. They are powers of two, so multiplying by them rounds nothing.
    gains: Tensor
    #: The grid is shifted by these parts of a step, so that round numbers lie on no edge.
    shifts: Tensor
    #: The weights of the columns in a cell's two hashes, of shape (2, n_columns).
    cell_keys: Tensor
    #: Four keys for each uniform number that is drawn.
    draw_keys: Tensor

    def __init__(self, X: Array, width: int, salt: str):
        super().__init__()
        self.width = width
        n_columns = X.shape[1]
        spreads = np.sqrt(Moments(X).variances)
        varies = live_columns(X) & (spreads > 0)
        exponents = np.log2(np.where(varies, spreads, 1)).round().clip(-100, 100)
        unit_gains = varies / 2**exponents

        n_draws = 2 * math.ceil(width / 2)
        keys = _derive_keys(X, unit_gains, salt, count=3 * n_columns + 4 * n_draws)
        shift_keys, cell_keys, draw_keys = np.split(keys, [n_columns, 3 * n_columns])
        self.register_buffer("gains", torch.tensor(unit_gains))
        self.register_buffer("shifts", torch.tensor((shift_keys % 128 + 64.5) / 256))
        self.register_buffer("cell_keys", torch.tensor(cell_keys.reshape(2, n_columns)))
        self.register_buffer("draw_keys", torch.tensor(draw_keys.reshape(4, n_draws)))

        for steps in (*_COARSE_GRIDS, _FINE_GRID):
            self.gains = torch.tensor(steps * unit_gains)
            crowded_share, self.repeated_share = self._shares_in_shared_cells(X, unit_gains)
            if crowded_share <= _MOST_CROWDED:
                break

    def forward(self, x: Tensor) -> Tensor:
        """Return the noise of each row, in float64, of shape (n_rows, width)."""
        first_hash, second_hash = self._hash_cells(x)
        state = (first_hash * self.draw_keys[0] + self.draw_keys[1]) % _PRIMES[0]
        state = (state * (state + second_hash) + self.draw_keys[2]) % _PRIMES[1]
        state = (state * (state + first_hash) + self.draw_keys[3]) % _PRIMES[2]
        uniform = (state + 1).double() / 2**31  # Strictly between 0 and 1.

        # Box and Muller's method makes two normal numbers of two uniform ones. Older releases of
        # ONNX Runtime have no cosine in float64.
        n_pairs = uniform.shape[1] // 2
        radii = (-2 * uniform[:, :n_pairs].log()).sqrt()
        angles = 2 * math.pi * uniform[:, n_pairs:]
        noise = torch.cat([radii * angles.sin(), radii * (angles + math.pi / 2).sin()], dim=1)
        return noise[:, : self.width]

    def caveats(self) -> list[str]:
        """Return sentences on what this noise does not protect against."""
        sentences = [
            "Whoever holds the eraser's file or a model shipped from it can remove the protection "
            "of its noise, so keep both from those who get the erased rows."
        ]
        if self.repeated_share > _MANY_REPEATS:
            sentences.append(
                f"{self.repeated_share:.0%} of the train rows equal another one. Equal rows get "
                "equal noise, so it hides nothing from someone who knows the concept of an equal "
                "row."
            )
        return sentences

    def _hash_cells(self, x: Tensor) -> list[Tensor]:
        """Return two independent hashes of each row's cell, each of shape (n_rows, 1)."""
        positions = x.detach().float().double() * self.gains.double() + self.shifts.double()
        cells = (positions.clamp(-_MIDDLE_CELL, _MIDDLE_CELL) + _MIDDLE_CELL).long()
        prime = _PRIMES[0]
        return [
            (cells * self.cell_keys[index] % prime).sum(dim=1, keepdim=True) % prime
            for index in range(2)
        ]

    def _shares_in_shared_cells(self, X: Array, unit_gains: Array) -> tuple[float, float]:
        """Return the share of rows that differ from their cell's first, and that are not alone."""

        def name_cells(rows: slice) -> Array:
            """Return one number for the cell of each of these rows."""
            first_hash, second_hash = self._hash_cells(torch.from_numpy(np.array(X[rows])))
            return (first_hash * 2**31 + second_hash).numpy().ravel()

        names = compute_in_blocks(name_cells, len(X), np.int64)
        _, first_rows, cell_of_row, counts = np.unique(
            names, return_index=True, return_inverse=True, return_counts=True
        )
        in_company = np.flatnonzero(counts[cell_of_row] > 1)
        gaps = np.abs(X[in_company] - X[first_rows[cell_of_row[in_company]]]) * unit_gains
        n_crowded = int((gaps > _ROUNDING).any(axis=1).sum())
        return n_crowded / len(X), len(in_company) / len(X)


def _derive_keys(X: Array, gains: Array, salt: str, count: int) -> Array:
    """Return whole numbers below the first prime, by a cryptographic hash of the salt and rows."""
    # The rows are rounded, so that their last digits, which differ between machines, seldom count.
    rounded = compute_in_blocks(
        lambda rows: np.rint(8 * gains * X[rows]).clip(-_MIDDLE_CELL, _MIDDLE_CELL), len(X), "<i4"
    )
    digest = hashlib.shake_256(salt.encode())
    digest.update(rounded.data)
    return np.asarray(np.frombuffer(digest.digest(8 * count), "<u8") % _PRIMES[0], np.int64)
