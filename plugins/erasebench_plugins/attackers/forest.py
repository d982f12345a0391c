"""The attacker that reads small groups of rows, and thresholds finer than boosting's bins.

The forest regresses on `Y`, the labelled rows' concept as standardised columns. It also predicts
the last labelled rows out of bag, which shows how good the fit is.
"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.columns import (
    column_quantiles,
    column_relevance,
    most_relevant_columns,
)
from erasebench_plugins.audit.predictions import Predictions
from erasebench_plugins.audit.targets import count_fitting_rows, regression_targets
from erasebench_plugins.types import Array, Count


class Forest(RegressionAttacker):
    """A random forest of fully grown trees, on the columns as they are.

    Args:
        trees: the number of trees.
        columns: the most columns to use. It takes those that each, by itself, say most about the
            concept.
    """

    name = "forest"

    def __init__(self, trees: Count = 30, columns: Count = 24):
        self.trees = trees
        self.columns = columns

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Fit on all labelled rows. Predict the unlabelled rows, and the last labelled ones too."""
        Y = regression_targets(attack)
        chosen = most_relevant_columns(column_relevance(attack).max(axis=1), self.columns)
        labelled, unlabelled = (rows[:, chosen] for rows in column_quantiles(attack))
        forest = RandomForestRegressor(
            n_estimators=self.trees,
            max_features=int(np.ceil(np.sqrt(len(chosen)))),
            random_state=attack.seed,
        )
        forest.fit(labelled, Y if Y.shape[1] > 1 else Y[:, 0])
        return Predictions(
            left_out=_predict_out_of_bag(forest, labelled, first_row=count_fitting_rows(len(Y))),
            unlabelled=forest.predict(unlabelled).reshape(len(unlabelled), -1),
        )


def _predict_out_of_bag(forest: RandomForestRegressor, labelled: Array, first_row: int) -> Array:
    """Predict each labelled row from `first_row` on, by only the trees that did not train on it."""
    row_numbers = np.arange(first_row, len(labelled))
    totals = np.zeros((len(row_numbers), forest.n_outputs_))
    n_trees = np.zeros((len(row_numbers), 1))
    for tree, training_rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        is_out_of_bag = ~np.isin(row_numbers, training_rows)
        predicted = tree.predict(labelled[first_row:]).reshape(totals.shape)
        totals[is_out_of_bag] += predicted[is_out_of_bag]
        n_trees[is_out_of_bag] += 1
    return np.asarray(totals / np.maximum(n_trees, 1))
