"""The attacker that reads a fine pattern in a single column, such as weekdays in a date.

`Y` is the labelled rows' concept as standardised columns, which are called the targets.
"""

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.columns import column_quantiles
from erasebench_plugins.audit.predictions import Predictions, blend_predictions
from erasebench_plugins.audit.targets import count_fitting_rows, regression_targets
from erasebench_plugins.types import Array

# The numbers of nearest labelled rows over which the targets are averaged.
_NEIGHBOUR_COUNTS = (1, 4, 16)


class Lookup(RegressionAttacker):
    """The mean label of the rows that are nearest in one column.

    It takes the column in whose order neighbouring rows most often have similar labels.
    """

    name = "lookup"
    is_for_tables = True

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return a blend of the means over 1, 4 and 16 neighbours in each target's best column."""
        Y = regression_targets(attack)
        n_fitting = count_fitting_rows(len(Y))
        labelled, unlabelled = attack.raw
        labelled_quantiles, _ = column_quantiles(attack)
        agreements = [
            _neighbour_agreement(quantiles[:n_fitting], Y[:n_fitting])
            for quantiles in labelled_quantiles.T
        ]
        best_columns = np.unique(np.argmax(agreements, axis=0))

        candidates = []
        for column in best_columns:
            values = labelled[:, column].astype(np.float64)
            near_left_out = _nearest_targets(values[n_fitting:], values[:n_fitting], Y[:n_fitting])
            near_unlabelled = _nearest_targets(unlabelled[:, column].astype(np.float64), values, Y)
            for k in _NEIGHBOUR_COUNTS:
                predictions = Predictions(
                    left_out=near_left_out[:, :k].mean(axis=1),
                    unlabelled=near_unlabelled[:, :k].mean(axis=1),
                )
                candidates.append(predictions)
        return blend_predictions(attack, candidates)


def _neighbour_agreement(quantiles: Array, Y: Array) -> Array:
    """Sort the rows by one column, and return how alike each target is in consecutive rows.

    `quantiles` is that column, with values between 0 and 1.
    """
    n_rows = len(quantiles)
    # Each key packs a quantile and a row number into one integer, which is faster than a stable
    # sort. Ties go by row number, and the rows are in random order.
    sort_keys = (quantiles * 2**31).astype(np.int64) * n_rows + np.arange(n_rows)
    sorted_targets = Y[np.sort(sort_keys) % n_rows]
    return np.asarray((sorted_targets[1:] * sorted_targets[:-1]).sum(axis=0))


def _nearest_targets(queries: Array, values: Array, Y: Array) -> Array:
    """Return the targets of the 16 labelled `values` nearest to each query, the nearest first.

    `queries` and `values` are one column's values, for the rows to predict and the labelled rows.
    The axes of the result are the query, the neighbour and the target. Near either end of the
    values, the outermost row can count as several neighbours.
    """
    n_neighbours = max(_NEIGHBOUR_COUNTS)
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    # The nearest values lie in a window around the point where the query would be inserted.
    offsets = np.arange(-n_neighbours, n_neighbours)
    window = (np.searchsorted(sorted_values, queries)[:, None] + offsets).clip(0, len(values) - 1)
    distances = np.abs(sorted_values[window] - queries[:, None])
    nearest_in_window = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbours]
    nearest_rows = order[np.take_along_axis(window, nearest_in_window, axis=1)]
    return np.asarray(Y[nearest_rows])
