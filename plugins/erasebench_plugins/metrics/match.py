"""Whether a row finds its counterparts in the other classes."""

import erasebench
from erasebench_plugins.metrics.instruments.searching import SearchMetric, estimate, searched


class Match(SearchMetric):
    """The mean average precision of a cosine search for rows of the same task and another class.

    It runs from 0 (chance) to 1. Rows with both the query's task label and its class are left out.
    """

    name = "match"
    heading = "Match"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found = searched(evaluation)
        if not (found.chance < 1).any():
            raise erasebench.Undefined("All test rows have one task label.")
        return estimate(evaluation, _above_chance, found.precision, found.chance)


def _above_chance(precision: float, chance: float) -> float:
    return (precision - chance) / (1 - chance) if chance < 1 else 0.0


class RecallAcross(SearchMetric):
    """How often a row's nearest neighbour among the other classes has its task label."""

    name = "recall-at-1"
    heading = "Recall@1"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        return estimate(evaluation, float, searched(evaluation).hit)
