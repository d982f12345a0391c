"""How well neighbours survive among rows that share the concept."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import erasebench
from erasebench_plugins.audit.distances import row_blocks
from erasebench_plugins.numerics.concept_columns import unit_columns
from erasebench_plugins.types import Array

_GROUPS = 10
_SMALLEST_GROUP = 8
# Cosines closer than this are equal but for rounding.
_TIE = 1e-9


class Retention(erasebench.Metric):
    """Neighbours kept among test rows that share the concept, from 0 (noise) to 1.

    Rows are grouped by class, by decile, or by k-means on a vector concept. In a group of m rows,
    it is the overlap of cosine neighbours before and after erasure, corrected for chance, and
    averaged over k = 1, 2, 4, … m/2. So neither keeping lengths nor keeping the concept earns
    anything. It measures geometry: an invertible warp loses retention.
    """

    name = "retention"
    heading = "Retention"
    higher_is_better = True
    number_format = ".2f"
    citation = "Lee, Peluffo-Ordóñez and Verleysen 2015. Neurocomputing 169: the R_NX curve."

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        test, rng = evaluation.test, np.random.default_rng(evaluation.seed)
        groups = concept_groups(test.concept, evaluation.seed)
        kept = np.full(len(groups), np.nan)
        for group in np.flatnonzero(np.bincount(groups) >= _SMALLEST_GROUP):
            rows = groups == group
            kept[rows] = kept_neighbours(test.X[rows], test.Z[rows], rng)
        counted = ~np.isnan(kept)
        if not counted.any():
            raise erasebench.Undefined(
                f"The test set is too small to tell: retention needs {_SMALLEST_GROUP} test rows "
                "that share the concept and differ from each other."
            )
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
    values, count = concept.values, min(_GROUPS, len(concept) // (2 * _SMALLEST_GROUP))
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


def kept_neighbours(X: Array, Z: Array, rng: np.random.Generator) -> Array:
    """Each row's share in the mean of R_NX over k, or NaN if X has no neighbours to keep.

    Rows that tie with the k-th neighbour in X are all right answers, and raise the chance level.
    Ties in Z are broken at random.
    """
    m = len(X)
    counts = [1 << power for power in range((m // 2).bit_length())]
    before, after = _directions(X), _directions(Z)
    overlap, chance = np.empty((2, m, len(counts)))
    for block in row_blocks(m, m):
        old, new = (-each[block] @ each.T for each in (before, after))
        new += rng.random(new.shape) * 1e-13
        for farness in (old, new):
            np.fill_diagonal(farness[:, block.start :], 2)
        answers = np.take_along_axis(old, np.argsort(new, axis=1)[:, : counts[-1]], axis=1)
        old.sort(axis=1)
        for column, k in enumerate(counts):
            reach = old[:, k - 1 : k] + _TIE
            overlap[block, column] = (answers[:, :k] <= reach).mean(axis=1)
            chance[block, column] = np.count_nonzero(old <= reach, axis=1) / (m - 1)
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
