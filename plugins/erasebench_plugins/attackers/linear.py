"""The attacker that linear erasers promise to defeat."""

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.moments import ridge
from erasebench_plugins.audit.targets import Scores


class Linear(Scorer):
    """Ridge regression, or for classes regularised linear discriminant analysis."""

    name = "linear"
    revision = 2
    is_linear = True

    def scores(self, attack: erasebench.Attack) -> Scores:
        return ridge(attack)
