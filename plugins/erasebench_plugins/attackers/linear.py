"""The attacker that linear erasers promise to defeat."""

import erasebench
from erasebench_plugins.audit.moments import ridge
from erasebench_plugins.audit.targets import guesses
from erasebench_plugins.types import Array


class Linear(erasebench.Attacker):
    """Ridge regression, or for classes regularised linear discriminant analysis."""

    name = "linear"
    is_linear = True

    def guess(self, attack: erasebench.Attack) -> Array:
        return guesses(attack, ridge(attack))
