"""The attacker that reads small groups of rows, and thresholds finer than boosting's bins."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.columns import dependence, ranks
from erasebench_plugins.audit.targets import Scores, fitting_rows, targets
from erasebench_plugins.types import Count


class Forest(Scorer):
    """A random forest of fully grown trees, on the columns as they are.

    Args:
        trees: how many it grows.
        columns: of a wider table, it takes only so many: those that tell most by themselves.
    """

    name = "forest"

    def __init__(self, trees: Count = 30, columns: Count = 24):
        self.trees = trees
        self.columns = columns

    def scores(self, attack: erasebench.Attack) -> Scores:
        Y, count = targets(attack), fitting_rows(len(attack.concept))
        telling = dependence(attack).max(axis=1)
        chosen = np.sort(np.argsort(-telling)[: self.columns])
        labelled, unlabelled = (rows[:, chosen] for rows in ranks(attack))
        forest = RandomForestRegressor(
            self.trees, max_features=int(np.ceil(np.sqrt(len(chosen)))), random_state=attack.seed
        )
        forest.fit(labelled, Y if Y.shape[1] > 1 else Y[:, 0])

        # Each of the last rows is rehearsed by the trees that did not draw it.
        totals, votes = np.zeros(Y[count:].shape), np.zeros((len(Y) - count, 1))
        for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
            is_new = ~np.isin(np.arange(count, len(Y)), drawn)[:, None]
            totals += is_new * tree.predict(labelled[count:]).reshape(totals.shape)
            votes += is_new
        predicted = forest.predict(unlabelled).reshape(len(unlabelled), -1)
        return Scores(totals / np.maximum(votes, 1), predicted)
