"""Whether the classes mingle."""

import erasebench
from erasebench_plugins.metrics.instruments.searching import SearchMetric, estimate, searched


class Mixing(SearchMetric):
    """The share of other classes among a row's ten nearest neighbours, over that of a perfect mix.

    A perfect mix has the classes of the rows with its task label, or of all rows if those are under
    ten. So classes that differ in content can still reach 1. So can noise: read it with `match`.
    """

    name = "mixing"
    heading = "Mixing"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found = searched(evaluation)
        return estimate(evaluation, _of_perfect, found.mixed, found.perfect)


def _of_perfect(mixed: float, perfect: float) -> float:
    return mixed / perfect if perfect else 1.0
