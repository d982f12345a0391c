"""The attacker that reads clusters and near-duplicates."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.targets import Scores, blended, fitting_rows, targets
from erasebench_plugins.types import BatchSize

_COUNTS = (1, 4, 16, 64)


class Neighbours(Scorer):
    """The mean label of the 1, 4, 16 and 64 nearest rows, by distance in the columns as they are.

    Args:
        rows: the most rows to search among.
    """

    name = "neighbours"
    revision = 2

    def __init__(self, rows: BatchSize = 45_000):
        self.rows = rows

    def scores(self, attack: erasebench.Attack) -> Scores:
        Y = targets(attack)[-self.rows :]
        rows = np.vstack([attack.raw[0][-self.rows :], attack.raw[1]], dtype=np.float64)
        # One shift and one scale change no neighbour, and keep the squares exact enough.
        rows -= np.median(rows[:200], axis=0)
        rows /= np.abs(rows).max() or 1
        count, most = fitting_rows(len(Y)), min(_COUNTS[-1], len(Y) - 1)
        search = NearestNeighbors(n_neighbors=most + 1).fit(rows[: len(Y)])
        nearest = search.kneighbors(rows[count:], return_distance=False)
        # A rehearsed row finds itself, and moves that to the end.
        is_itself = nearest == np.arange(count, len(rows))[:, None]
        nearest = np.take_along_axis(nearest, np.argsort(is_itself, axis=1, kind="stable"), axis=1)
        means = (Y[nearest[:, : min(k, most)]].mean(axis=1) for k in _COUNTS)
        return blended(attack, [Scores(*np.split(mean, [len(Y) - count])) for mean in means])
