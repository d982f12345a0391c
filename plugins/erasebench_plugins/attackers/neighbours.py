"""The attacker that reads clusters and near-duplicates."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.predictions import Predictions, blend_predictions, split_predictions
from erasebench_plugins.audit.targets import count_fitting_rows, regression_targets
from erasebench_plugins.types import BatchSize

_NEIGHBOUR_COUNTS = (1, 4, 16, 64)
# The rows are centred on the median of this many.
_CENTRING_ROWS = 200


class Neighbours(RegressionAttacker):
    """The mean label of the 1, 4, 16 and 64 nearest rows, by distance in the columns as they are.

    Args:
        rows: the most rows to search among.
    """

    name = "neighbours"
    revision = 2

    def __init__(self, rows: BatchSize = 45_000):
        self.rows = rows

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return a blend of the four means, for the last labelled rows and the unlabelled rows."""
        Y = regression_targets(attack)[-self.rows :]
        n_labelled = len(Y)
        labelled, unlabelled = attack.raw
        rows = np.vstack([labelled[-self.rows :], unlabelled], dtype=np.float64)
        # Shifting and scaling all rows alike changes no neighbour, but limits the rounding errors
        # in squared distances.
        rows -= np.median(rows[:_CENTRING_ROWS], axis=0)
        rows /= np.abs(rows).max() or 1

        # The queries are the last labelled rows, on which the means are judged, and all later rows.
        first_query = count_fitting_rows(n_labelled)
        most_neighbours = min(max(_NEIGHBOUR_COUNTS), n_labelled - 1)
        search = NearestNeighbors(n_neighbors=most_neighbours + 1).fit(rows[:n_labelled])
        nearest = search.kneighbors(rows[first_query:], return_distance=False)
        # A labelled row finds itself. Move it to the end, beyond the neighbours that are used.
        is_itself = nearest == np.arange(first_query, len(rows))[:, None]
        nearest = np.take_along_axis(nearest, np.argsort(is_itself, axis=1, kind="stable"), axis=1)

        candidates = []
        for k in _NEIGHBOUR_COUNTS:
            means = Y[nearest[:, : min(k, most_neighbours)]].mean(axis=1)
            candidates.append(split_predictions(means, n_left_out=n_labelled - first_query))
        return blend_predictions(attack, candidates)
