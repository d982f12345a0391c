"""Find exactly which rows are among a row's k nearest, with most of the arithmetic in float32.

The rows whose neighbours are sought are the *queries*. Float32 distances settle most pairs of a
query and a row. A pair is *doubtful* if rounding could put the row on either side of the query's
k-th distance, and only such pairs are computed again in float64. If several rows tie for the last
ranks, each counts as a neighbour with the chance that a random choice would give it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from erasebench_plugins.types import Array

# This many rows are converted to float64 at a time.
_BLOCK_ROWS = 1024
# Computing one pair alone costs about as much as this many entries of a matrix product.
_COST_OF_A_PAIR = 64
# Distances are equal but for rounding if they agree to this share of the terms they were made from.
_TIE_TOLERANCE = 1e-12


class NeighbourSets(NamedTuple):
    """The k nearest rows of some queries. Indices refer to the flattened matrix of all pairs."""

    #: For each pair of a query and a row, whether the row is surely among the k nearest.
    is_certain: Array
    #: The sorted indices of the doubtful or tied pairs.
    further_indices: Array
    #: For each of those pairs, the probability that the row is a neighbour of the query.
    further_chances: Array

    def expected_overlap(self, other: "NeighbourSets") -> float:
        """Return the expected number of pairs that are neighbours both here and in `other`."""
        _, shared_here, shared_there = np.intersect1d(
            self.further_indices, other.further_indices, assume_unique=True, return_indices=True
        )
        return float(
            np.count_nonzero(self.is_certain & other.is_certain)
            + self.further_chances @ other.is_certain[self.further_indices]
            + other.further_chances @ self.is_certain[other.further_indices]
            + self.further_chances[shared_here] @ other.further_chances[shared_there]
        )


class Neighbourhoods:
    """A search for each row's k nearest other rows, by Euclidean distance."""

    def __init__(self, vectors: Array, k: int, device: str = "cpu"):
        self._vectors = vectors
        self._k = k
        self._device = device
        # The rows are centred, or ‖y‖² − 2x·y would lose its digits, and scaled to fit float32.
        self._origin = vectors[0].astype(np.float64)
        self._mean = vectors.mean(axis=0, dtype=np.float64) - self._origin
        column_ranges = vectors.max(axis=0) - vectors.min(axis=0).astype(float)
        self._scale = float(column_ranges.max()) or 1.0

        # Each row of `_extended` is a normalised row y in float32, followed by ‖y‖².
        self._extended = np.empty((len(vectors), vectors.shape[1] + 1), np.float32)
        self._squared_lengths = np.empty(len(vectors))
        for start in range(0, len(vectors), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            points = self._normalise(block)
            self._extended[block, :-1] = points
            self._squared_lengths[block] = np.einsum("ij,ij->i", points, points)
        self._extended[:, -1] = self._squared_lengths

    def find(self, queries: slice) -> NeighbourSets:
        """Return the k nearest rows of each row in a slice. No row is its own neighbour."""
        if self._device == "cpu":
            is_certain, is_doubtful = self._screen_on_cpu(queries)
        else:
            is_certain, is_doubtful = self._screen_on_device(queries)
        most_single_pairs = is_doubtful.size / _COST_OF_A_PAIR + 2 * len(is_doubtful)
        if np.count_nonzero(is_doubtful) > most_single_pairs:  # A whole matrix product is cheaper.
            return self._find_in_float64(queries)
        doubtful_indices = np.flatnonzero(is_doubtful)
        chances = self._settle_pairs(queries, doubtful_indices, is_certain)
        return NeighbourSets(is_certain.ravel(), doubtful_indices, chances)

    def _screen_on_cpu(self, queries: slice) -> tuple[Array, Array]:
        """Return two masks over queries and rows: the sure neighbours, and the doubtful pairs."""
        distances = self._extend_queries(queries) @ self._extended.T
        np.fill_diagonal(distances[:, queries.start :], np.inf)
        low, high = self._rounding_bounds(queries, _kth_smallest(distances, self._k))
        is_certain = distances < low
        return is_certain, (distances <= high) ^ is_certain

    def _screen_on_device(self, queries: slice) -> tuple[Array, Array]:
        """Return the same masks as `_screen_on_cpu`, but compute them with torch."""
        extended_queries = torch.from_numpy(self._extend_queries(queries)).to(self._device)
        distances = extended_queries @ self._extended_on_device.T
        distances[:, queries].fill_diagonal_(torch.inf)
        kth = distances.kthvalue(self._k, keepdim=True).values.cpu().numpy()
        low, high = self._rounding_bounds(queries, kth)
        is_certain = distances < torch.from_numpy(low).to(distances)
        is_doubtful = (distances <= torch.from_numpy(high).to(distances)) ^ is_certain
        return is_certain.cpu().numpy(), is_doubtful.cpu().numpy()

    def _extend_queries(self, queries: slice) -> Array:
        """Return (−2x, 1) for each query x.

        Its dot product with an extended row is ‖y‖² − 2x·y. That is the squared distance less ‖x‖²,
        which orders the rows as the distance does.
        """
        extended_queries = -2 * self._extended[queries]
        extended_queries[:, -1] = 1
        return extended_queries

    def _rounding_bounds(self, queries: slice, kth: Array) -> tuple[Array, Array]:
        """Return the interval around each query's k-th value within which float32 cannot decide.

        `kth` holds each query's k-th smallest value of ‖y‖² − 2x·y. The rounding error grows with
        the root of the number of columns, and with the length that a row at the k-th distance can
        have.
        """
        squared_lengths = self._squared_lengths[queries, None]
        query_lengths = np.sqrt(squared_lengths)
        longest_row = query_lengths + np.sqrt(np.maximum(kth + squared_lengths, 0))
        term_sizes = longest_row * (longest_row + 2 * query_lengths)
        relative_error = (4 + self._extended.shape[1] ** 0.5) * np.finfo(np.float32).eps
        error = relative_error * term_sizes + 1e-30
        return (kth - error).astype(np.float32), (kth + error).astype(np.float32)

    def _settle_pairs(self, queries: slice, doubtful_indices: Array, is_certain: Array) -> Array:
        """Return the chance that each doubtful pair's row is a neighbour, by float64 distances."""
        query_of_pair, row_of_pair = np.divmod(doubtful_indices, len(self._vectors))
        distances = self._pair_distances(queries.start + query_of_pair, row_of_pair)

        # Lay the distances out with one row for each query, padded with infinity.
        pairs_per_query = np.bincount(query_of_pair)
        first_pair_of_query = pairs_per_query.cumsum() - pairs_per_query
        column_of_pair = np.arange(len(doubtful_indices)) - first_pair_of_query[query_of_pair]
        table = np.full((len(pairs_per_query), pairs_per_query.max()), np.inf)
        table[query_of_pair, column_of_pair] = distances

        # Each query needs this many of its doubtful rows, beside its sure neighbours, to have k.
        n_missing = self._k - np.array([np.count_nonzero(row) for row in is_certain])[:, None]
        kth = np.take_along_axis(np.sort(table, axis=1), n_missing - 1, axis=1)
        term_sizes = kth + self._squared_lengths[queries, None]
        is_nearer, is_tied, tie_chances = _compare_with_kth(table, kth, term_sizes, n_missing)
        return np.asarray((is_nearer + is_tied * tie_chances)[query_of_pair, column_of_pair])

    def _pair_distances(self, first_rows: Array, second_rows: Array) -> Array:
        """Return the scaled squared distance of each pair of row numbers, in float64."""
        distances = np.empty(len(first_rows))
        for start in range(0, len(first_rows), _BLOCK_ROWS):
            pairs = slice(start, start + _BLOCK_ROWS)
            differences = self._vectors[first_rows[pairs]].astype(np.float64)
            differences = differences - self._vectors[second_rows[pairs]]
            differences /= self._scale
            distances[pairs] = np.einsum("ij,ij->i", differences, differences)
        return distances

    def _find_in_float64(self, queries: slice) -> NeighbourSets:
        """Return the neighbours from float64 distances to all rows, which is faster if many tie."""
        distances = -2 * self._normalised[queries] @ self._normalised.T
        distances += self._squared_lengths
        np.fill_diagonal(distances[:, queries.start :], np.inf)
        kth = _kth_smallest(distances, self._k)
        term_sizes = np.abs(kth) + self._squared_lengths[queries, None]
        is_nearer, is_tied, tie_chances = _compare_with_kth(distances, kth, term_sizes, self._k)
        tied_indices = np.flatnonzero(is_tied)
        query_of_pair = tied_indices // is_tied.shape[1]
        return NeighbourSets(is_nearer.ravel(), tied_indices, tie_chances[query_of_pair, 0])

    @cached_property
    def _extended_on_device(self) -> torch.Tensor:
        """The extended float32 rows, as a tensor on the device."""
        return torch.from_numpy(self._extended).to(self._device)

    @cached_property
    def _normalised(self) -> Array:
        """All rows, centred and scaled, in float64."""
        return self._normalise(slice(None))

    def _normalise(self, rows: slice) -> Array:
        """Return a slice of the rows, centred and scaled, in float64."""
        points = self._vectors[rows] - self._origin
        points -= self._mean
        points /= self._scale
        return np.asarray(points)


def _kth_smallest(distances: Array, k: int) -> Array:
    """Return the k-th smallest value of each row, as a single column."""
    # One row at a time stays in the processor's cache.
    return np.array([np.partition(row, k - 1)[k - 1] for row in distances])[:, None]


def _compare_with_kth(
    distances: Array, kth: Array, term_sizes: Array, k: Array | int
) -> tuple[Array, Array, Array]:
    """Compare each row of distances with its k-th smallest value.

    `term_sizes` says how large the numbers were from which the distances were computed.

    Returns:
        A mask of the distances that are clearly smaller, a mask of those that tie with the k-th,
        and for each row the chance that a tied one is among the k smallest.
    """
    is_nearer = distances < kth - _TIE_TOLERANCE * term_sizes
    is_tied = (distances <= kth + _TIE_TOLERANCE * term_sizes) ^ is_nearer
    n_missing = k - is_nearer.sum(axis=1, keepdims=True)
    return is_nearer, is_tied, n_missing / is_tied.sum(axis=1, keepdims=True)
