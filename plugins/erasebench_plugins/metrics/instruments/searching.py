"""A cosine search of the test rows, which the measures for confounders share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.numerics.streaming import Moments, in_blocks
from erasebench_plugins.types import Array

NEIGHBOURS = 10
#: Beyond these, queries are a sample. Each is still compared with every row.
MOST_QUERIES = 5000
_BLOCK_CELLS = 10_000_000


class Search(NamedTuple):
    """A value for each test row. It is NaN where the row is no query, or has no wanted row."""

    #: Average precision, and the share of wanted rows.
    precision: Array
    chance: Array
    #: Whether the nearest row of another class is a wanted one.
    hit: Array
    #: The share of other classes among its neighbours, and under perfect mixing.
    mixed: Array
    perfect: Array


class SearchMetric(erasebench.Metric):
    higher_is_better = True
    number_format = ".2f"
    concept_kinds = task_kinds = ("categorical",)
    needs = ("task",)


def directions(Z: Array) -> Array:
    """Centred, and of length 1."""
    mean = Moments(Z).mean

    def block(rows: slice) -> Array:
        centred = Z[rows] - mean
        centred /= np.abs(centred).max(axis=1, keepdims=True).clip(1e-300)  # Squares stay finite.
        return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1))

    return in_blocks(block, len(Z), np.float32)


@shared
def searched(evaluation: erasebench.Evaluation) -> Search:
    """Rows without a task label take no part."""
    test, queries = evaluation.test, evaluation.queries
    assert test.task is not None  # `needs` sees to that.
    known = np.flatnonzero(test.task.known)
    if len(known) <= NEIGHBOURS:
        raise erasebench.Undefined(f"It takes over {NEIGHBOURS} test rows with a task label.")
    points = directions(test.Z if len(known) == len(test.Z) else test.Z[known])
    classes, labels = test.concept.values[known], test.task.values[known]
    asking = np.arange(len(known)) if queries is None else np.flatnonzero(queries[known])
    asking = np.random.default_rng(evaluation.seed).permutation(asking)[:MOST_QUERIES]
    found = np.full((len(Search._fields), len(test.Z)), np.nan)
    for block in np.array_split(asking, len(asking) * len(known) // _BLOCK_CELLS + 1):
        for row, similarities in zip(block, points[block] @ points.T, strict=True):
            others, alike = classes != classes[row], labels == labels[row]
            similarities[row] = -np.inf
            found[:, known[row]] = (
                *_retrieval(similarities, others, alike),
                *_mixing(similarities, others, alike),
            )
    if np.isnan(found[0]).all():
        raise erasebench.Undefined(
            "No test row has its task label in another class, so there is nothing to match."
        )
    return Search(*found)


def _retrieval(similarities: Array, others: Array, alike: Array) -> tuple[float, float, float]:
    """Rows that tie count as one rank, so a constant output scores what chance does."""
    is_wanted = others & alike
    if not is_wanted.any():
        return np.nan, np.nan, np.nan
    wanted, ranked = np.sort(similarities[is_wanted]), np.sort(similarities[others | ~alike])
    found, seen = (len(each) - np.searchsorted(each, wanted) for each in (wanted, ranked))
    across = similarities[others]
    hit = alike[others][across == across.max()].mean()
    return (found / seen).mean(), len(wanted) / len(ranked), hit


def _mixing(similarities: Array, others: Array, alike: Array) -> tuple[float, float]:
    last = np.partition(similarities, -NEIGHBOURS)[-NEIGHBOURS]
    nearer, tied = others[similarities > last], others[similarities == last]
    mixed = (nearer.sum() + (NEIGHBOURS - len(nearer)) * tied.mean()) / NEIGHBOURS
    peers = others[alike] if np.count_nonzero(alike) >= NEIGHBOURS else others
    return mixed, peers.sum() / (len(peers) - 1)  # The row itself is among them.


def estimate(
    evaluation: erasebench.Evaluation, statistic: Callable[..., float], *columns: Array
) -> erasebench.Estimate:
    """`statistic` of the columns' means, within [0, 1]. Resamples draw the queries anew."""
    counts = ~np.isnan(columns[0])

    def of(rows: Array) -> float:
        rows = rows[counts[rows]] if counts[rows].any() else np.flatnonzero(counts)
        return min(max(float(statistic(*(each[rows].mean() for each in columns))), 0.0), 1.0)

    return erasebench.Estimate(of(np.arange(len(counts))), draws=evaluation.bootstrap(of))
