"""Search the erased test rows by cosine, for the metrics that compare rows across a concept.

Each *query* is a test row, and ranks all other test rows by their cosine with it. A query's
*counterparts* are the rows that have its task label, but another class of the concept: for example,
the same sentence in other languages.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.numerics.streaming import Moments, compute_in_blocks
from erasebench_plugins.types import Array

# The mixing of classes is measured among this many nearest rows.
_NEIGHBOURS = 10
# Beyond this many, the queries are a sample. Each is still compared with every row.
_MOST_QUERIES = 5000
# About this many cosines are held at a time.
_BLOCK_ENTRIES = 10_000_000


class QueryResults(NamedTuple):
    """The results of the search, as five arrays with one value for each test row.

    All five values are NaN if the row is not a query. The first three are also NaN if it has no
    counterpart.
    """

    #: The average precision with which the ranking finds the row's counterparts.
    average_precision: Array
    #: The share of counterparts among the ranked rows, which is the precision of a random ranking.
    chance_precision: Array
    #: Whether the nearest row of another class is a counterpart. Tied rows give a share.
    is_nearest_a_counterpart: Array
    #: The share of other classes among the row's ten nearest neighbours.
    other_class_share: Array
    #: What that share would be if the classes were perfectly mixed.
    perfect_other_class_share: Array


class SearchMetric(erasebench.Metric):
    """The base of the metrics that need classes of both the concept and the task."""

    higher_is_better = True
    number_format = ".2f"
    concept_kinds = ("categorical",)
    task_kinds = ("categorical",)
    needs = ("task",)


def centred_unit_rows(Z: Array) -> Array:
    """Return the rows less their mean, in float32, and scaled to length 1 unless they are 0."""
    mean = Moments(Z).mean

    def normalise(rows: slice) -> Array:
        """Return one block of the result."""
        centred = Z[rows] - mean
        # Dividing by each row's largest value first keeps the squares finite.
        centred /= np.abs(centred).max(axis=1, keepdims=True).clip(min=1e-300)
        return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1))

    return compute_in_blocks(normalise, len(Z), np.float32)


@cached_per_object
def search_test_rows(evaluation: erasebench.Evaluation) -> QueryResults:
    """Run the search for every query, and return the results. Rows without a task take no part.

    Raises:
        Undefined: if too few rows have a task label, or no query has a counterpart.
    """
    test = evaluation.test
    assert test.task is not None  # `SearchMetric` has "task" in its `needs`.
    searched_rows = np.flatnonzero(test.task.known)
    n_searched = len(searched_rows)
    if n_searched <= _NEIGHBOURS:
        raise erasebench.Undefined(f"It takes over {_NEIGHBOURS} test rows with a task label.")
    points = centred_unit_rows(test.Z if n_searched == len(test.Z) else test.Z[searched_rows])
    classes = test.concept.values[searched_rows]
    tasks = test.task.values[searched_rows]

    # If the eraser was fitted without one class, `evaluation.queries` marks that class's rows.
    if evaluation.queries is None:
        queries = np.arange(n_searched)
    else:
        queries = np.flatnonzero(evaluation.queries[searched_rows])
    queries = np.random.default_rng(evaluation.seed).permutation(queries)[:_MOST_QUERIES]

    table = np.full((len(QueryResults._fields), len(test.Z)), np.nan)
    n_blocks = len(queries) * n_searched // _BLOCK_ENTRIES + 1
    for block in np.array_split(queries, n_blocks):
        for query, cosines in zip(block, points[block] @ points.T, strict=True):
            is_other_class = classes != classes[query]
            is_same_task = tasks == tasks[query]
            cosines[query] = -np.inf
            table[:, searched_rows[query]] = (
                *_score_retrieval(cosines, is_other_class, is_same_task),
                *_score_mixing(cosines, is_other_class, is_same_task),
            )
    results = QueryResults(*table)
    if np.isnan(results.average_precision).all():
        raise erasebench.Undefined(
            "No test row has its task label in another class, so there is nothing to match."
        )
    return results


def estimate_over_queries(
    evaluation: erasebench.Evaluation, statistic: Callable[..., float], *columns: Array
) -> erasebench.Estimate:
    """Return `statistic` of the columns' means, clipped to [0, 1], and its bootstrap values.

    `statistic` gets one mean for each column. Each column has a value for each test row. Rows where
    the first column is NaN do not count.
    """
    is_counted = ~np.isnan(columns[0])

    def statistic_on(rows: Array) -> float:
        """Return the statistic on those of `rows` that count. If none does, use all that count."""
        counted_rows = rows[is_counted[rows]]
        if not len(counted_rows):
            counted_rows = np.flatnonzero(is_counted)
        means = [column[counted_rows].mean() for column in columns]
        return min(max(float(statistic(*means)), 0.0), 1.0)

    value = statistic_on(np.arange(len(is_counted)))
    return erasebench.Estimate(value, draws=evaluation.bootstrap(statistic_on))


def _score_retrieval(
    cosines: Array, is_other_class: Array, is_same_task: Array
) -> tuple[float, float, float]:
    """Return one query's average precision, its chance level, and whether its top hit is right.

    Each argument has an entry for every row, which compares that row with the query. Rows with both
    the query's class and its task label are not ranked. Rows that tie share the last of their
    ranks, so that a constant output scores what chance does.
    """
    is_counterpart = is_other_class & is_same_task
    if not is_counterpart.any():
        return np.nan, np.nan, np.nan
    counterpart_cosines = np.sort(cosines[is_counterpart])
    ranked_cosines = np.sort(cosines[is_other_class | ~is_same_task])
    n_counterparts = len(counterpart_cosines)
    n_ranked = len(ranked_cosines)
    # For each counterpart, count the counterparts and the rows that are at least as near as it is.
    n_found = n_counterparts - np.searchsorted(counterpart_cosines, counterpart_cosines)
    n_retrieved = n_ranked - np.searchsorted(ranked_cosines, counterpart_cosines)

    other_class_cosines = cosines[is_other_class]
    is_nearest = other_class_cosines == other_class_cosines.max()
    top_hit_rate = is_same_task[is_other_class][is_nearest].mean()
    return (n_found / n_retrieved).mean(), n_counterparts / n_ranked, top_hit_rate


def _score_mixing(
    cosines: Array, is_other_class: Array, is_same_task: Array
) -> tuple[float, float]:
    """Return the share of other classes among one query's neighbours, and under a perfect mix.

    A perfect mix has the same class shares as the query's *peers*. These are the rows with its task
    label, or all rows if fewer than ten have that label.
    """
    last_cosine = np.partition(cosines, -_NEIGHBOURS)[-_NEIGHBOURS]
    among_nearer = is_other_class[cosines > last_cosine]
    among_tied = is_other_class[cosines == last_cosine]
    n_from_tie = _NEIGHBOURS - len(among_nearer)
    share = (among_nearer.sum() + n_from_tie * among_tied.mean()) / _NEIGHBOURS

    if np.count_nonzero(is_same_task) >= _NEIGHBOURS:
        among_peers = is_other_class[is_same_task]
    else:
        among_peers = is_other_class
    return share, among_peers.sum() / (len(among_peers) - 1)  # The query is one of its own peers.
