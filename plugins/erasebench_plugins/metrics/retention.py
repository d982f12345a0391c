"""How well neighbours survive among rows that share the concept."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import erasebench
from erasebench_plugins.audit.distances import row_blocks
from erasebench_plugins.numerics.concept_columns import unit_columns
from erasebench_plugins.types import Array

_GROUPS = 10
SMALLEST_GROUP = 8
# Cosines closer than this are equal but for rounding.
_TIE = 1e-9


class Retention(erasebench.Metric):
    """Neighbours kept among test rows that share the concept, from 0 (noise) to 1.

    Rows are grouped by class, by decile, or by k-means on a vector concept. In a group of m rows,
    it is the overlap of cosine neighbours before and after erasure, corrected for chance, and
    averaged over k = 1, 2, 4, … m/2. So neither keeping lengths nor keeping the concept earns
    anything. The same is measured among each row's neighbours in other groups, and the lower
    counts. It measures geometry: an invertible warp loses retention.
    """

    name = "retention"
    heading = "Retention"
    higher_is_better = True
    number_format = ".2f"
    citation = "Lee, Peluffo-Ordóñez and Verleysen 2015. Neurocomputing 169: the R_NX curve."

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        test, rng = evaluation.evened(evaluation.test), np.random.default_rng(evaluation.seed)
        # Numbered by their first rows, so that the names of classes change nothing.
        groups = pd.factorize(concept_groups(test.concept, evaluation.seed))[0]
        members = [groups == e for e in np.flatnonzero(np.bincount(groups) >= SMALLEST_GROUP)]
        within, across = np.full((2, len(groups)), np.nan)
        before, after = (np.zeros(each.shape) for each in (test.X, test.Z))
        for rows in members:
            before[rows], after[rows] = _directions(test.X[rows]), _directions(test.Z[rows])
            within[rows] = _kept(before[rows], after[rows], None, rng)
        if np.isnan(within).all():
            raise erasebench.Undefined(
                f"The test set is too small to tell: retention needs {SMALLEST_GROUP} test rows "
                "that share the concept and differ from each other."
            )
        sides = {"within": _estimate(evaluation, within)}
        for rows in members if evaluation.classes_share_axes and len(members) > 1 else ():
            others = np.any(members, axis=0) & ~rows
            across[rows] = _kept(before[rows], after[rows], (before[others], after[others]), rng)
        if not np.isnan(across).all():
            sides["across"] = _estimate(evaluation, across)
        lower = min(sides.values(), key=lambda each: each.value)
        return replace(lower, details={"side": sides})


def _estimate(evaluation: erasebench.Evaluation, kept: Array) -> erasebench.Estimate:
    counted = ~np.isnan(kept)
    mean = float(kept[counted].mean())
    value = min(max(mean, 0.0), 1.0)
    # Two neighbours count each other, so the rows are worth half as many independent ones.
    deviations = np.sqrt(2) * np.where(counted, kept - mean, 0)
    draws = evaluation.bootstrap(
        lambda rows: value + deviations[rows].sum() / max(counted[rows].sum(), 1)
    )
    return erasebench.Estimate(value, draws=draws)


def concept_groups(concept: erasebench.Concept, seed: int) -> Array:
    """The group of each row. Few rows get fewer groups, so that each has neighbours."""
    values, count = concept.values, min(_GROUPS, len(concept) // (2 * SMALLEST_GROUP))
    if concept.kind == "categorical":
        return values
    if count < 2 or not np.ptp(values, axis=0).any():
        return np.zeros(len(values), int)
    if concept.kind == "continuous":
        edges = np.quantile(values, np.arange(1, count) / count)
        # A value that fills a decile by itself, such as 0, is not mixed with its neighbours.
        common = [edge for edge in edges if (values == edge).mean() >= 1 / count]
        return np.searchsorted(np.union1d(edges, np.nextafter(common, -np.inf)), values)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than groups.
        clusters = KMeans(count, n_init=1, random_state=seed).fit_predict(unit_columns(values))
    return np.asarray(clusters)


def _kept(
    before: Array, after: Array, others: tuple[Array, Array] | None, rng: np.random.Generator
) -> Array:
    """Each unit row's share in the mean of R_NX over k, or NaN if there are no neighbours to keep.

    Their neighbours are each other, or else the `others`. Rows that tie with the k-th neighbour
    before are all right answers, and raise the chance level. Ties after are broken at random.
    """
    m, (old_points, new_points) = len(before), others or (before, after)
    counts = [1 << power for power in range((len(old_points) // 2).bit_length())]
    candidates = len(old_points) - (others is None)
    overlap, chance = np.empty((2, m, len(counts)))
    for block in row_blocks(m, len(old_points)):
        old, new = -before[block] @ old_points.T, -after[block] @ new_points.T
        new += rng.random(new.shape) * 1e-13
        for farness in () if others else (old, new):
            np.fill_diagonal(farness[:, block.start :], 2)
        answers = np.take_along_axis(old, np.argsort(new, axis=1)[:, : counts[-1]], axis=1)
        old.sort(axis=1)
        for column, k in enumerate(counts):
            reach = old[:, k - 1 : k] + _TIE
            overlap[block, column] = (answers[:, :k] <= reach).mean(axis=1)
            chance[block, column] = np.count_nonzero(old <= reach, axis=1) / candidates
    room = (1 - chance).mean(axis=0)
    if not room.any():
        return np.full(m, np.nan)
    useful = room > 0
    missed = (1 - overlap)[:, useful] / room[useful]
    return np.asarray(1 - missed.mean(axis=1))


def _directions(vectors: Array) -> Array:
    centred = vectors.astype(np.float64)
    centred -= centred[0].copy()  # Makes equal rows exactly zero, which the mean may not.
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-150))
