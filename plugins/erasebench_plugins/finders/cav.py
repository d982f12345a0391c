"""Concept activation vectors."""

from sklearn.linear_model import LogisticRegression

import erasebench
from erasebench_plugins.finders.standardising import Standardiser
from erasebench_plugins.types import Array, Positive


class CAV(erasebench.Finder):
    """A class-weighted logistic regression of each group against the rest.

    Args:
        inverse_penalty: scikit-learn's C, on standardised columns.
    """

    name = "cav"
    citation = "Kim et al. 2018. TCAV. ICML. As used by Schröder, Schulz and Hammer."
    threshold = 0.0

    def __init__(self, inverse_penalty: Positive = 0.003):
        self.inverse_penalty = inverse_penalty

    def fit(self, search: erasebench.Search) -> None:
        self._standardise = Standardiser(search)
        X = self._standardise(search.X)
        self._models = {
            group: LogisticRegression(
                C=self.inverse_penalty, class_weight="balanced", max_iter=1000
            ).fit(X, labels)
            for group, labels in search.labels.items()
        }

    def activations(self, X: Array) -> dict[str, Array]:
        X = self._standardise(X)
        return {group: model.decision_function(X) for group, model in self._models.items()}
