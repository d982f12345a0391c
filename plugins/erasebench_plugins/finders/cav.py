"""A finder that trains a linear classifier, or concept activation vector, for each group.

A *finder* scores how much each row belongs to each identity group, such as women. `Search` is its
training data.
"""

from sklearn.linear_model import LogisticRegression

import erasebench
from erasebench_plugins.finders.standardiser import Standardiser
from erasebench_plugins.types import Array, Positive


class CAV(erasebench.Finder):
    """Concept activation vectors: learns one direction for each group from labelled texts.

    Each is a class-weighted logistic regression of the group against the rest.

    Args:
        inverse_penalty: scikit-learn's C, on standardised columns.
    """

    name = "cav"
    citation = "Kim et al. 2018. TCAV. ICML. As used by Schröder, Schulz and Hammer."
    threshold = 0.0

    def __init__(self, inverse_penalty: Positive = 0.003):
        self.inverse_penalty = inverse_penalty

    def fit(self, search: erasebench.Search) -> None:
        """Train one classifier for each group on the standardised labelled rows."""
        self._standardise = Standardiser(search)
        X = self._standardise(search.X)
        self._models = {}
        for group, labels in search.labels.items():
            model = LogisticRegression(
                C=self.inverse_penalty, class_weight="balanced", max_iter=1000
            )
            self._models[group] = model.fit(X, labels)

    def activations(self, X: Array) -> dict[str, Array]:
        """Return, for each group, the log-odds that each row belongs to it."""
        X = self._standardise(X)
        return {group: model.decision_function(X) for group, model in self._models.items()}
