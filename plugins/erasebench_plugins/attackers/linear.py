"""The attacker that linear erasers promise to defeat."""

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.moments import ridge_predictions
from erasebench_plugins.audit.predictions import Predictions


class Linear(RegressionAttacker):
    """Ridge regression, or for classes regularised linear discriminant analysis."""

    name = "linear"
    revision = 2
    is_linear = True

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return the ridge regression's predictions, which other attackers build on too."""
        return ridge_predictions(attack)
