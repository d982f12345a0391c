"""The attacker that reads clusters and near-duplicates."""

from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.audit.distances import directions, products, row_blocks
from erasebench_plugins.audit.moments import View, best_over_views
from erasebench_plugins.audit.scorer import Scorer
from erasebench_plugins.audit.targets import Scores, fitting_rows
from erasebench_plugins.types import Array, BatchSize

_COUNTS = (1, 4, 16, 64)


class Neighbours(Scorer):
    """The mean label of the 1, 4, 16 or 64 nearest rows, whichever does best.

    Args:
        rows: the most rows to search among, unless a second round asks for more.
        both_views: try both views, and not only the more promising one.
    """

    name = "neighbours"

    def __init__(self, rows: BatchSize = 5000, both_views: bool = False):
        self.rows = rows
        self.both_views = both_views

    def scores(self, attack: erasebench.Attack) -> Scores:
        rows = max(self.rows, 3 * attack.many_rows)  # Its time grows only in step with them.
        return best_over_views(attack, _votes, rows=rows, both_views=self.both_views)


def _votes(view: View, Y: Array, device: str) -> Iterator[Scores]:
    known, unknown = directions(view[0][-len(Y) :]), directions(view[1])
    count, most = fitting_rows(len(Y)), min(_COUNTS[-1], len(Y) - 1)
    rehearsed = Y[_nearest(known[count:], known, most + 1, device, own_from=count)[:, :most]]
    unlabelled = Y[_nearest(unknown, known, most, device)]
    for k in _COUNTS:
        yield Scores(rehearsed[:, :k].mean(axis=1), unlabelled[:, :k].mean(axis=1))


def _nearest(
    queries: Array, points: Array, k: int, device: str, own_from: int | None = None
) -> Array:
    """Nearest first. If the queries are the points from `own_from` on, each comes last itself."""
    found = []
    for block in row_blocks(len(queries), len(points)):
        farness = products(-queries[block], points, device)
        if own_from is not None:
            np.fill_diagonal(farness[:, own_from + block.start :], 2)
        near = np.argpartition(farness, k - 1, axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(farness, near, axis=1), axis=1)
        found.append(np.take_along_axis(near, order, axis=1))
    return np.vstack(found)
