"""Measure what an erasure does to the first ten results of a search by cosine.

The test rows are the *index*, and each of them is also a *query*, which cannot find itself. Rows
that tie for the last places share them, so the order of the rows does not matter.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

import erasebench
from erasebench_plugins.audit.attributes import Part
from erasebench_plugins.metrics.instruments.groupings import (
    Grouping,
    grouping_notes,
    groupings_by_attribute,
)
from erasebench_plugins.types import Array

_RESULTS = 10
_MOST_ROWS = 5000
_QUERIES_PER_BLOCK = 500


class _Recall(erasebench.Metric):
    """The base of the recalls. Their floor is the recall of ten random results."""

    higher_is_better = True
    number_format = ".1%"
    value_range = (0, 1)


class IndexRecall(_Recall):
    """The share of a query's ten results that it still finds if it is erased, and the index not."""

    name = "index-recall"
    heading = "Recall@10, unerased index"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the mean recall of the queries, if the output is in the input's space."""
        searched = _searched_rows(evaluation)
        leaves_space = evaluation.keeps_space is not None and not evaluation.keeps_space()
        if leaves_space or searched.Z.shape != searched.X.shape:
            raise erasebench.Undefined(
                "The output is not in the input's space, so an erased query cannot search an "
                "unerased index. Erase the index too."
            )
        X, Z = searched.X, searched.Z
        if evaluation.scales is not None:
            X, Z = X / evaluation.scales, Z / evaluation.scales
        return _recall(evaluation, X, queries=Z, index=X)


class ErasedRecall(_Recall):
    """The share of a query's ten results that it still finds if it and the index are erased."""

    name = "erased-recall"
    heading = "Recall@10, erased index"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the mean recall of the queries."""
        searched = evaluation.evened(_searched_rows(evaluation))
        return _recall(evaluation, searched.X, queries=searched.Z, index=searched.Z)


class OwnClassShare(erasebench.Metric):
    """The share of a query's ten results that are in its own class, if both sides are erased.

    For a number, the classes are its quarters. Of several attributes or dimensions, the one that is
    furthest above chance counts.
    """

    name = "own-class-share"
    heading = "Own-class results"
    higher_is_better = False
    number_format = ".1%"
    value_range = (0, 1)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the mean share. Its floor is that of random results."""
        searched = evaluation.evened(_searched_rows(evaluation))
        groupings = groupings_by_attribute(searched.concept)
        all_groupings = [grouping for listed in groupings.values() for grouping in listed]
        shares = iter(_own_class_shares(searched.Z, all_groupings))

        by_attribute = {}
        for attribute, of_attribute in groupings.items():
            estimates = [
                _mean_over_queries(evaluation, next(shares), _chance_of_own_class(grouping))
                for grouping in of_attribute
            ]
            by_attribute[attribute] = max(estimates, key=_excess_over_chance)
        worst = max(by_attribute.values(), key=_excess_over_chance)
        return replace(
            worst, details={"by-attribute": by_attribute}, notes=grouping_notes(searched.concept)
        )


def _searched_rows(evaluation: erasebench.Evaluation) -> Part:
    """Return the first test rows, which are in random order. Raise if there are too few."""
    if len(evaluation.test.Z) <= 2 * _RESULTS:
        raise erasebench.Undefined(f"Search is not measured on {2 * _RESULTS} test rows or fewer.")
    return evaluation.test[:_MOST_ROWS]


def _recall(
    evaluation: erasebench.Evaluation, X: Array, *, queries: Array, index: Array
) -> erasebench.Estimate:
    """Return how many of the results of a search within `X` the queries find in the index."""
    recalls = []
    n_wanted = []
    for before, after in zip(_cosines(X, X), _cosines(queries, index), strict=True):
        # A row that ties with the tenth original result is as good as that one.
        is_wanted = before >= _tenth_highest(before)
        recalls.append((_places_in_results(after) * is_wanted).sum(axis=1) / _RESULTS)
        n_wanted.append(is_wanted.sum(axis=1))
    chance = np.concatenate(n_wanted).mean() / (len(X) - 1)
    return _mean_over_queries(evaluation, np.concatenate(recalls), chance)


def _cosines(queries: Array, index: Array) -> Iterator[Array]:
    """Yield blocks of queries' cosines with the index. That with a query's own row is -inf."""
    # A matrix product may round equal rows differently, so each is multiplied only once.
    distinct, distinct_of_row = np.unique(index, axis=0, return_inverse=True)
    distinct = _unit_rows(distinct)
    queries = _unit_rows(queries)
    for start in range(0, len(queries), _QUERIES_PER_BLOCK):
        block = (queries[start : start + _QUERIES_PER_BLOCK] @ distinct.T)[:, distinct_of_row]
        np.fill_diagonal(block[:, start:], -np.inf)
        yield block


def _unit_rows(rows: Array) -> Array:
    """Return the rows in float64, with length 1 unless they are 0, however small they were."""
    rows = rows.astype(np.float64)
    return np.asarray(normalize(rows / (np.abs(rows).max() or 1)))


def _tenth_highest(cosines: Array) -> Array:
    """Return a column with the cosine of each query's last result."""
    return np.partition(cosines, -_RESULTS, axis=1)[:, -_RESULTS, None]


def _places_in_results(cosines: Array) -> Array:
    """Return how much of a place each row has in each query's results: 1, 0, or a tie's share."""
    last_cosine = _tenth_highest(cosines)
    is_nearer = cosines > last_cosine
    is_tied = cosines == last_cosine
    places_left = _RESULTS - is_nearer.sum(axis=1, keepdims=True)
    return np.asarray(is_nearer + is_tied * (places_left / is_tied.sum(axis=1, keepdims=True)))


def _own_class_shares(Z: Array, groupings: list[Grouping]) -> Array:
    """Return a row for each grouping, with each query's share of results in its own group."""
    shares = np.empty((len(groupings), len(Z)))
    start = 0
    for cosines in _cosines(Z, Z):
        results = sparse.coo_array(_places_in_results(cosines) / _RESULTS)
        stop = start + len(cosines)
        for row, grouping in enumerate(groupings):
            is_own = grouping.codes[start + results.row] == grouping.codes[results.col]
            shares[row, start:stop] = np.bincount(results.row, weights=results.data * is_own)
        start = stop
    return shares


def _chance_of_own_class(grouping: Grouping) -> float:
    """Return the probability that two different rows are in the same group."""
    sizes = np.bincount(grouping.codes)
    n_rows = len(grouping.codes)
    return float((sizes * (sizes - 1)).sum() / (n_rows * (n_rows - 1)))


def _excess_over_chance(estimate: erasebench.Estimate) -> float:
    """Return how far a share lies above that of random results."""
    return estimate.value - (estimate.floor or 0)


def _mean_over_queries(
    evaluation: erasebench.Evaluation, values: Array, chance: float
) -> erasebench.Estimate:
    """Return the mean of a value for each of the first test rows, with its bootstrap draws."""
    mean = float(values.mean())

    def mean_on(rows: Array) -> float:
        """Return the mean over those of `rows` that are queries, or over all if none is."""
        queries = rows[rows < len(values)]
        return float(values[queries].mean()) if len(queries) else mean

    return erasebench.Estimate(mean, draws=evaluation.bootstrap(mean_on), floor=float(chance))
