"""Exactly which rows are among a row's k nearest, with most of the arithmetic in float32."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from erasebench_plugins.types import Array

_CONVERTED_ROWS = 1024
# Settling a pair alone costs about as much as this many entries of a matrix product.
_COST_OF_A_PAIR = 64
# Distances that agree to this share of their terms are equal but for rounding.
_TIE = 1e-12


class Memberships(NamedTuple):
    """Of each row among the nearest of each query, flattened."""

    certain: Array
    #: The places of further members, sorted, and their chances if ties are broken at random.
    places: Array
    chances: Array

    def overlap(self, other: "Memberships") -> float:
        """The expected number of members of both."""
        _, mine, theirs = np.intersect1d(self.places, other.places, True, return_indices=True)
        return float(
            np.count_nonzero(self.certain & other.certain)
            + self.chances @ other.certain[self.places]
            + other.chances @ self.certain[other.places]
            + self.chances[mine] @ other.chances[theirs]
        )


class Neighbourhoods:
    """Float32 sorts out all but the rows near the k-th distance. Float64 settles those."""

    def __init__(self, vectors: Array, k: int, device: str = "cpu"):
        self._vectors, self._k, self._device = vectors, k, device
        # Centred, or ‖x‖² − 2x·y would lose its digits, and scaled into float32's range.
        self._origin = vectors[0].astype(np.float64)
        self._mean = vectors.mean(axis=0, dtype=np.float64) - self._origin
        self._scale = float((vectors.max(axis=0) - vectors.min(axis=0).astype(float)).max()) or 1.0
        self._rough = np.empty((len(vectors), vectors.shape[1] + 1), np.float32)
        self._squares = np.empty(len(vectors))
        for start in range(0, len(vectors), _CONVERTED_ROWS):
            rows = slice(start, start + _CONVERTED_ROWS)
            self._rough[rows, :-1] = points = self._points(rows)
            self._squares[rows] = np.einsum("ij,ij->i", points, points)
        self._rough[:, -1] = self._squares

    def of(self, queries: slice) -> Memberships:
        """A row is no neighbour of itself."""
        certain, doubtful = (self._sort_out if self._device == "cpu" else self._on_device)(queries)
        if np.count_nonzero(doubtful) > doubtful.size / _COST_OF_A_PAIR + 2 * len(doubtful):
            return self._all_in_float64(queries)
        places = np.flatnonzero(doubtful)
        askers, others = np.divmod(places, len(self._vectors))
        distances = self._pair_distances(queries.start + askers, others)
        # One row for each query, with its doubtful distances at the front.
        counts = np.bincount(askers)
        slots = np.arange(len(places)) - (counts.cumsum() - counts)[askers]
        table = np.full((len(counts), counts.max()), np.inf)
        table[askers, slots] = distances
        left = self._k - np.array([np.count_nonzero(row) for row in certain])[:, None]
        kth = np.take_along_axis(np.sort(table, axis=1), left - 1, axis=1)
        inside, tied, chances = _split(table, kth, kth + self._squares[queries, None], left)
        return Memberships(certain.ravel(), places, (inside + tied * chances)[askers, slots])

    def _sort_out(self, queries: slice) -> tuple[Array, Array]:
        """The rows that are surely among the nearest, and those that rounding could put there."""
        distances = self._asking(queries) @ self._rough.T
        np.fill_diagonal(distances[:, queries.start :], np.inf)
        low, high = self._doubt(queries, _kth(distances, self._k))
        certain = distances < low
        return certain, (distances <= high) ^ certain

    def _on_device(self, queries: slice) -> tuple[Array, Array]:
        distances = torch.from_numpy(self._asking(queries)).to(self._device) @ self._there.T
        distances[:, queries].fill_diagonal_(torch.inf)
        kth = distances.kthvalue(self._k, keepdim=True).values.cpu().numpy()
        low, high = (torch.from_numpy(each).to(distances) for each in self._doubt(queries, kth))
        certain = distances < low
        return certain.cpu().numpy(), ((distances <= high) ^ certain).cpu().numpy()

    @cached_property
    def _there(self) -> torch.Tensor:
        return torch.from_numpy(self._rough).to(self._device)

    def _asking(self, queries: slice) -> Array:
        """Times the rough rows it gives ‖y‖² − 2x·y, the squared distance less ‖x‖²."""
        asking = -2 * self._rough[queries]
        asking[:, -1] = 1
        return asking

    def _doubt(self, queries: slice, kth: Array) -> tuple[Array, Array]:
        """Rounding grows with the root of the width, and with the lengths of rows that far away."""
        squares = self._squares[queries, None]
        length = np.sqrt(squares) + np.sqrt(np.maximum(kth + squares, 0))
        terms = length * (length + 2 * np.sqrt(squares))
        error = (4 + self._rough.shape[1] ** 0.5) * np.finfo(np.float32).eps * terms + 1e-30
        return (kth - error).astype(np.float32), (kth + error).astype(np.float32)

    def _pair_distances(self, first: Array, second: Array) -> Array:
        distances = np.empty(len(first))
        for start in range(0, len(first), _CONVERTED_ROWS):
            pairs = slice(start, start + _CONVERTED_ROWS)
            gaps = self._vectors[first[pairs]].astype(np.float64) - self._vectors[second[pairs]]
            gaps /= self._scale
            distances[pairs] = np.einsum("ij,ij->i", gaps, gaps)
        return distances

    def _all_in_float64(self, queries: slice) -> Memberships:
        """For vectors with many ties, such as a constant output."""
        distances = -2 * self._exact[queries] @ self._exact.T
        distances += self._squares
        np.fill_diagonal(distances[:, queries.start :], np.inf)
        kth = _kth(distances, self._k)
        terms = np.abs(kth) + self._squares[queries, None]
        inside, tied, chances = _split(distances, kth, terms, self._k)
        places = np.flatnonzero(tied)
        return Memberships(inside.ravel(), places, chances[places // tied.shape[1], 0])

    @cached_property
    def _exact(self) -> Array:
        return self._points(slice(None))

    def _points(self, rows: slice) -> Array:
        points = self._vectors[rows] - self._origin
        points -= self._mean
        points /= self._scale
        return np.asarray(points)


def _kth(distances: Array, k: int) -> Array:
    """Row by row, which stays in the processor's cache."""
    return np.array([np.partition(row, k - 1)[k - 1] for row in distances])[:, None]


def _split(
    distances: Array, kth: Array, terms: Array, k: Array | int
) -> tuple[Array, Array, Array]:
    """Those nearer than the k-th, those tied with it, and the chance that a tied one counts."""
    inside = distances < kth - _TIE * terms
    tied = (distances <= kth + _TIE * terms) ^ inside
    left = k - inside.sum(axis=1, keepdims=True)
    return inside, tied, left / tied.sum(axis=1, keepdims=True)
