"""The attacker that reads thresholds and oddities of single columns."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.columns import dependence, ranks
from erasebench_plugins.audit.moments import summary
from erasebench_plugins.audit.targets import Scores, fitting_rows, row_weights, targets
from erasebench_plugins.types import Array, Count, Positive

_BINS = 128
# Trees on few rows change with the last digits of their input, so several models are averaged.
_FEW_ROWS, _MODELS_ON_FEW_ROWS = 1200, 5


class Trees(Scorer):
    """Gradient-boosted trees on the most telling columns, the lengths and the closed-form scores.

    Args:
        columns: the most columns to use for each class or dimension.
        rounds: the most trees for each. Boosting stops sooner when it no longer helps.
        learning_rate: each tree's share.
    """

    name = "trees"
    revision = 2

    def __init__(self, columns: Count = 24, rounds: Count = 40, learning_rate: Positive = 0.2):
        self.columns = columns
        self.rounds = rounds
        self.learning_rate = learning_rate

    def scores(self, attack: erasebench.Attack) -> Scores:
        Y, weights = targets(attack), row_weights(attack.concept)
        columns, count = np.vstack(ranks(attack)), fitting_rows(len(Y))
        features = _binned(np.vstack(summary(attack)), count)
        seeds = range(attack.seed, attack.seed + (_MODELS_ON_FEW_ROWS if len(Y) < _FEW_ROWS else 1))
        outputs = []
        for y, telling in zip(Y.T, dependence(attack).T, strict=True):
            chosen = columns[:, np.sort(np.argsort(-telling)[: self.columns])]
            # scikit-learn's own binning is a hundred times slower when rows have weights.
            inputs = np.hstack([_binned(chosen, count), features])
            predictions = [self._predicted(inputs, y, weights, seed) for seed in seeds]
            outputs.append(np.mean(predictions, axis=0) - np.average(y, weights=weights))
        return Scores(*np.split(np.column_stack(outputs), [len(Y) - count]))

    def _predicted(self, inputs: Array, y: Array, weights: Array, seed: int) -> Array:
        """Fit on the first rows, and predict the rehearsed and the unlabelled ones."""
        count, labelled = fitting_rows(len(y)), len(y)
        model = HistGradientBoostingRegressor(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_leaf_nodes=12,
            min_samples_leaf=min(20, max(1, count // 10)),
            max_features=0.5,
            early_stopping=True,
            n_iter_no_change=max(5, self.rounds // 10),
            tol=1e-4,
            random_state=seed,
        )
        model.fit(
            inputs[:count],
            y[:count],
            weights[:count],
            X_val=inputs[count:labelled],
            y_val=y[count:],
            sample_weight_val=weights[count:],
        )
        return np.asarray(model.predict(inputs[count:]))


def _binned(rows: Array, count: int) -> Array:
    """Each value's quantile bin among the first rows. A value that many share gets its own."""
    edges = np.sort(rows[:count], axis=0)[np.arange(1, _BINS) * count // _BINS]
    columns = []
    for column, cuts in zip(rows.T, edges.T, strict=True):
        shared_values = cuts[1:][cuts[1:] == cuts[:-1]]
        cuts = np.union1d(cuts, np.nextafter(shared_values, -np.inf))
        columns.append(np.searchsorted(cuts, column))
    return np.array(columns).T
