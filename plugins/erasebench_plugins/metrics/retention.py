"""Retention: how well each test row keeps its nearest neighbours through erasure.

The concept itself makes rows neighbours, and an eraser should earn nothing for keeping that. So the
rows are put into groups that share the concept, and each group is centred on its own mean.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import erasebench
from erasebench_plugins.audit.distances import row_blocks
from erasebench_plugins.numerics.concept_columns import standardise_columns
from erasebench_plugins.types import Array

#: A group with fewer test rows than this is left out.
SMALLEST_GROUP = 8
_MOST_GROUPS = 10
# Cosines closer than this are equal but for rounding.
_TIE_TOLERANCE = 1e-9
# Noise of this size breaks ties at random.
_TIE_BREAKING_NOISE = 1e-13
# Distances are negated cosines, so they are at most 1. A row at this distance is never a neighbour.
_BEYOND_ALL_ROWS = 2


class _Directions(NamedTuple):
    """The same rows before and after erasure, centred within their groups and of length 1."""

    before: Array
    after: Array

    def select(self, rows: Array) -> "_Directions":
        """Return the directions of the rows that a mask selects."""
        return _Directions(self.before[rows], self.after[rows])


class Retention(erasebench.Metric):
    """The share of their nearest neighbours that test rows keep, from 0 (noise) to 1.

    Rows are grouped by class, by decile, or by k-means on a vector concept. In a group of m rows,
    it is the overlap of cosine neighbours before and after erasure, corrected for chance, and
    averaged over k = 1, 2, 4, … m/2. So neither keeping lengths nor keeping the concept earns
    anything. The same is measured among each row's neighbours in other groups, and the lower of the
    two values is the score. Retention measures geometry: an invertible warp loses retention.
    """

    name = "retention"
    heading = "Retention"
    higher_is_better = True
    number_format = ".2f"
    citation = "Lee, Peluffo-Ordóñez and Verleysen 2015. Neurocomputing 169: the R_NX curve."

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the lower of the retention within groups and across them, with both as details."""
        # Columns in very different units are rescaled, or cosines would see only the largest.
        test = evaluation.evened(evaluation.test)
        rng = np.random.default_rng(evaluation.seed)
        group_masks = _group_masks(test.concept, evaluation.seed)
        directions = _Directions(np.zeros(test.X.shape), np.zeros(test.Z.shape))
        for in_group in group_masks:
            directions.before[in_group] = _centred_unit_rows(test.X[in_group])
            directions.after[in_group] = _centred_unit_rows(test.Z[in_group])

        within = np.full(len(test.Z), np.nan)
        for in_group in group_masks:
            within[in_group] = _retention_by_row(
                directions.select(in_group), other_rows=None, rng=rng
            )
        if np.isnan(within).all():
            raise erasebench.Undefined(
                f"The test set is too small to tell: retention needs {SMALLEST_GROUP} test rows "
                "that share the concept and differ from each other."
            )
        estimates = {"within": _estimate_mean(evaluation, within)}

        across = np.full(len(test.Z), np.nan)
        # A dataset may declare that each class varies along axes of its own. Cosines between its
        # classes then mean nothing.
        if evaluation.classes_share_axes and len(group_masks) > 1:
            in_any_group = np.any(group_masks, axis=0)
            for in_group in group_masks:
                across[in_group] = _retention_by_row(
                    directions.select(in_group), directions.select(in_any_group & ~in_group), rng
                )
        if not np.isnan(across).all():
            estimates["across"] = _estimate_mean(evaluation, across)

        lower = min(estimates.values(), key=lambda estimate: estimate.value)
        # "side" is the stored name for the pair of "within" and "across".
        return replace(lower, details={"side": estimates})


def concept_groups(concept: erasebench.Concept, seed: int) -> Array:
    """Return a group number for each row: its class, its decile, or its k-means cluster.

    With few rows, numbers and vectors get fewer than ten groups, so that each row has neighbours.
    """
    values = concept.values
    if concept.kind == "categorical":
        return values
    n_groups = min(_MOST_GROUPS, len(concept) // (2 * SMALLEST_GROUP))
    if n_groups < 2 or not np.ptp(values, axis=0).any():
        return np.zeros(len(values), int)
    if concept.kind == "continuous":
        edges = np.quantile(values, np.arange(1, n_groups) / n_groups)
        # A value that fills a decile by itself, such as 0, gets a group of its own.
        common_values = [edge for edge in edges if (values == edge).mean() >= 1 / n_groups]
        # An extra edge at the next float below such a value parts it from all smaller values.
        all_edges = np.union1d(edges, np.nextafter(common_values, -np.inf))
        return np.searchsorted(all_edges, values)
    with warnings.catch_warnings():
        # There may be fewer distinct rows than groups.
        warnings.simplefilter("ignore", ConvergenceWarning)
        clusters = KMeans(n_groups, n_init=1, random_state=seed).fit_predict(
            standardise_columns(values)
        )
    return np.asarray(clusters)


def _group_masks(concept: erasebench.Concept, seed: int) -> list[Array]:
    """Return a mask of the rows for each group that is large enough."""
    # Groups are ordered by their first rows, so that the names of classes change nothing.
    groups, _ = pd.factorize(concept_groups(concept, seed))
    large_groups = np.flatnonzero(np.bincount(groups) >= SMALLEST_GROUP)
    return [groups == group for group in large_groups]


def _centred_unit_rows(vectors: Array) -> Array:
    """Return the rows less their mean, in float64, and scaled to length 1 unless they are 0."""
    centred = vectors.astype(np.float64)
    centred -= centred[0].copy()  # This makes equal rows exactly 0. The mean might not.
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    # The tiny lower bound leaves a row of zeros as it is, in place of 0 / 0.
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-150))


def _retention_by_row(
    queries: _Directions, other_rows: _Directions | None, rng: np.random.Generator
) -> Array:
    """Return how well each query keeps its k nearest neighbours, averaged over k = 1, 2, 4, …

    The neighbours are sought among `other_rows`, or among the queries themselves if that is None.
    The values are corrected for chance, so that their mean is the mean of the R_NX curve (Lee et
    al. 2015) over those k. They are NaN if all candidates tie, so that there are no neighbours to
    keep.

    Rows that tie with the k-th neighbour before erasure all count as right, and they raise the
    chance level. Ties after erasure are broken at random.
    """
    candidates = queries if other_rows is None else other_rows
    n_queries = len(queries.before)
    n_rows = len(candidates.before)
    n_candidates = n_rows - 1 if other_rows is None else n_rows  # No row is its own neighbour.
    # The powers of two, up to half of the rows.
    neighbour_counts = [2**power for power in range((n_rows // 2).bit_length())]

    overlap = np.empty((n_queries, len(neighbour_counts)))
    chance = np.empty((n_queries, len(neighbour_counts)))
    for block in row_blocks(n_queries, n_rows):
        old_distances = -queries.before[block] @ candidates.before.T
        new_distances = -queries.after[block] @ candidates.after.T
        new_distances += rng.random(new_distances.shape) * _TIE_BREAKING_NOISE
        if other_rows is None:
            np.fill_diagonal(old_distances[:, block.start :], _BEYOND_ALL_ROWS)
            np.fill_diagonal(new_distances[:, block.start :], _BEYOND_ALL_ROWS)
        # For each query's neighbours after erasure, nearest first, their distances before it.
        old_distances_of_new_neighbours = np.take_along_axis(
            old_distances, np.argsort(new_distances, axis=1)[:, : neighbour_counts[-1]], axis=1
        )
        old_distances.sort(axis=1)
        radii = old_distances[:, np.subtract(neighbour_counts, 1)] + _TIE_TOLERANCE
        for column, k in enumerate(neighbour_counts):
            is_kept = old_distances_of_new_neighbours[:, :k] <= radii[:, column, None]
            overlap[block, column] = np.count_nonzero(is_kept, axis=1) / k
        n_within_radii = [
            distances.searchsorted(of_query, side="right")
            for distances, of_query in zip(old_distances, radii, strict=True)
        ]
        chance[block] = np.divide(n_within_radii, n_candidates)

    missed_by_chance = (1 - chance).mean(axis=0)
    if not missed_by_chance.any():
        return np.full(n_queries, np.nan)
    is_informative = missed_by_chance > 0
    relative_misses = (1 - overlap)[:, is_informative] / missed_by_chance[is_informative]
    return np.asarray(1 - relative_misses.mean(axis=1))


def _estimate_mean(evaluation: erasebench.Evaluation, by_row: Array) -> erasebench.Estimate:
    """Return the mean of `by_row` without its NaNs, clipped to [0, 1], and its bootstrap values."""
    is_counted = ~np.isnan(by_row)
    mean = float(by_row[is_counted].mean())
    value = min(max(mean, 0.0), 1.0)
    # Two neighbours count each other, so the rows are worth half as many independent ones. That
    # doubles the variance of the mean, so the deviations are scaled by √2.
    deviations = np.sqrt(2) * np.where(is_counted, by_row - mean, 0)
    draws = evaluation.bootstrap(
        lambda rows: value + deviations[rows].sum() / max(is_counted[rows].sum(), 1)
    )
    return erasebench.Estimate(value, draws=draws)
