"""The attacker that reads thresholds and oddities of single columns.

Each class or dimension of the concept is a standardised column `y`, and gets its own trees. Beside
the eraser's columns, the trees see the *moment features*: each row's lengths, and its linear and
quadratic predictions of the concept.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.columns import (
    column_quantiles,
    column_relevance,
    most_relevant_columns,
)
from erasebench_plugins.audit.moments import moment_features
from erasebench_plugins.audit.predictions import Predictions, split_predictions
from erasebench_plugins.audit.targets import (
    balanced_row_weights,
    count_fitting_rows,
    regression_targets,
)
from erasebench_plugins.types import Array, Count, Positive

_BINS = 128
# Trees on few rows change with the last digits of their input, so several models are averaged.
_FEW_ROWS = 1200
_MODELS_ON_FEW_ROWS = 5


class Trees(RegressionAttacker):
    """Gradient-boosted trees on the most telling columns, the lengths and closed-form predictions.

    Args:
        columns: the most columns to use for each class or dimension.
        rounds: the most trees for each class or dimension. It stops sooner if more do not help.
        learning_rate: the factor on each tree's output.
    """

    name = "trees"
    revision = 2

    def __init__(self, columns: Count = 24, rounds: Count = 40, learning_rate: Positive = 0.2):
        self.columns = columns
        self.rounds = rounds
        self.learning_rate = learning_rate

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Fit separate trees for each class or dimension, each on its own choice of columns."""
        Y = regression_targets(attack)
        weights = balanced_row_weights(attack.concept)
        n_fitting = count_fitting_rows(len(Y))
        n_models = _MODELS_ON_FEW_ROWS if len(Y) < _FEW_ROWS else 1
        seeds = range(attack.seed, attack.seed + n_models)
        quantiles = np.vstack(column_quantiles(attack))
        # Bin the inputs here, since scikit-learn does it a hundred times slower for weighted rows.
        binned_features = _to_quantile_bins(np.vstack(moment_features(attack)), n_fitting)

        outputs = []
        for y, relevance in zip(Y.T, column_relevance(attack).T, strict=True):
            chosen = quantiles[:, most_relevant_columns(relevance, self.columns)]
            inputs = np.hstack([_to_quantile_bins(chosen, n_fitting), binned_features])
            predictions = [self._fit_and_predict(inputs, y, weights, seed) for seed in seeds]
            outputs.append(np.mean(predictions, axis=0) - np.average(y, weights=weights))
        return split_predictions(np.column_stack(outputs), n_left_out=len(Y) - n_fitting)

    def _fit_and_predict(self, inputs: Array, y: Array, weights: Array, seed: int) -> Array:
        """Fit one model on the first labelled rows, and return its predictions for all later rows.

        `inputs` holds the labelled rows, whose labels are `y`, and then the unlabelled rows. The
        last labelled rows decide when the boosting stops.
        """
        n_labelled = len(y)
        n_fitting = count_fitting_rows(n_labelled)
        model = HistGradientBoostingRegressor(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_leaf_nodes=12,
            min_samples_leaf=min(20, max(1, n_fitting // 10)),
            max_features=0.5,
            early_stopping=True,
            n_iter_no_change=max(5, self.rounds // 10),
            tol=1e-4,
            random_state=seed,
        )
        model.fit(
            inputs[:n_fitting],
            y[:n_fitting],
            sample_weight=weights[:n_fitting],
            X_val=inputs[n_fitting:n_labelled],
            y_val=y[n_fitting:],
            sample_weight_val=weights[n_fitting:],
        )
        return np.asarray(model.predict(inputs[n_fitting:]))


def _to_quantile_bins(rows: Array, n_fitting: int) -> Array:
    """Replace each value by the number of its bin, among quantiles of the first `n_fitting` rows.

    A value that is common enough to span a whole bin gets a bin to itself.
    """
    edges_by_column = np.sort(rows[:n_fitting], axis=0)[np.arange(1, _BINS) * n_fitting // _BINS].T
    binned_columns = []
    for column, edges in zip(rows.T, edges_by_column, strict=True):
        common_values = edges[1:][edges[1:] == edges[:-1]]
        # An extra edge at the next float below a common value parts it from all smaller values.
        all_edges = np.union1d(edges, np.nextafter(common_values, -np.inf))
        binned_columns.append(np.searchsorted(all_edges, column))
    return np.array(binned_columns).T
