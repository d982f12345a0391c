"""The attacker that reads thresholds and oddities of single columns."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import erasebench
from erasebench_plugins.audit.moments import summary
from erasebench_plugins.audit.scorer import Scorer
from erasebench_plugins.audit.targets import Scores, fitting_rows, row_weights, targets
from erasebench_plugins.types import Array, Count, Positive

# Quantile bins for choosing columns, and for the trees.
_COARSE, _FINE = 32, 128


class Trees(Scorer):
    """Gradient-boosted trees on the most telling columns, the lengths and the closed-form scores.

    Args:
        columns: the most columns to use for each class or dimension.
        rounds: the most trees for each. Boosting stops sooner when it no longer helps.
        learning_rate: each tree's share.
    """

    name = "trees"

    def __init__(self, columns: Count = 24, rounds: Count = 40, learning_rate: Positive = 0.2):
        self.columns = columns
        self.rounds = rounds
        self.learning_rate = learning_rate

    def scores(self, attack: erasebench.Attack) -> Scores:
        Y, weights = targets(attack), row_weights(attack.concept)
        rows, features = np.vstack(attack.standardised), np.vstack(summary(attack))
        count, labelled = fitting_rows(len(Y)), len(Y)
        outputs = []
        features = _binned(features, count, _FINE)
        for y, telling in zip(Y.T, _dependence(rows[:count], Y[:count]).T, strict=True):
            chosen = rows[:, np.argsort(-telling)[: self.columns]]
            # scikit-learn's own binning is a hundred times slower when rows have weights.
            inputs = np.hstack([_binned(chosen, count, _FINE), features])
            model = HistGradientBoostingRegressor(
                learning_rate=self.learning_rate,
                max_iter=self.rounds,
                max_leaf_nodes=12,
                min_samples_leaf=min(20, max(1, count // 10)),
                early_stopping=True,
                n_iter_no_change=max(5, self.rounds // 10),
                tol=1e-4,
                random_state=attack.seed,
            )
            model.fit(
                inputs[:count],
                y[:count],
                weights[:count],
                X_val=inputs[count:labelled],
                y_val=y[count:],
                sample_weight_val=weights[count:],
            )
            outputs.append(model.predict(inputs[count:]) - np.average(y, weights=weights))
        return Scores(*np.split(np.column_stack(outputs), [labelled - count]))


class TableTrees(Trees):
    """The same trees on all columns, and for longer, since categories make many telling columns."""

    name = "table-trees"
    is_for_tables = True

    def __init__(self, columns: Count = 512, rounds: Count = 400, learning_rate: Positive = 0.08):
        super().__init__(columns, rounds, learning_rate)


def _binned(rows: Array, count: int, bins: int) -> Array:
    """Each value's quantile bin among the first rows. A value that many share gets its own."""
    edges = np.sort(rows[:count], axis=0)[np.arange(1, bins) * count // bins]
    columns = []
    for column, cuts in zip(rows.T, edges.T, strict=True):
        shared_values = cuts[1:][cuts[1:] == cuts[:-1]]
        cuts = np.union1d(cuts, np.nextafter(shared_values, -np.inf))
        columns.append(np.searchsorted(cuts, column))
    return np.array(columns).T


def _dependence(rows: Array, Y: Array) -> Array:
    """For each column and target, how much of the target the column's quantile bins explain."""
    found = []
    for bins in _binned(rows, len(rows), _COARSE).T:
        sizes, sums = np.bincount(bins), np.array([np.bincount(bins, y) for y in Y.T])
        explained = (np.square(sums) / np.maximum(sizes, 1)).sum(axis=1)
        found.append(explained - np.count_nonzero(sizes))  # Luck explains one unit in each bin.
    return np.array(found)
