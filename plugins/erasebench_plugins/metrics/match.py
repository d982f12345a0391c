"""Measure whether a search by cosine finds a row's counterparts in the concept's other classes.

A row's *counterparts* have its task label but another class, as a sentence's translations do.
"""

import erasebench
from erasebench_plugins.metrics.instruments.cosine_search import (
    SearchMetric,
    estimate_over_queries,
    search_test_rows,
)


class Match(SearchMetric):
    """The mean average precision of a cosine search for rows of the same task and another class.

    It runs from 0 (chance) to 1. Rows with both the query's task label and its class are left out.
    """

    name = "match"
    heading = "Match"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the mean average precision of the test rows, corrected for chance."""
        results = search_test_rows(evaluation)
        if not (results.chance_precision < 1).any():
            raise erasebench.Undefined("All test rows have one task label.")
        return estimate_over_queries(
            evaluation, _correct_for_chance, results.average_precision, results.chance_precision
        )


def _correct_for_chance(precision: float, chance: float) -> float:
    """Return a precision on the scale where chance is 0 and a perfect search is 1."""
    if chance < 1:
        return (precision - chance) / (1 - chance)
    return 0.0


class RecallAcross(SearchMetric):
    """How often a row's nearest neighbour among the other classes has its task label."""

    name = "recall-at-1"
    heading = "Recall@1"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the share of test rows whose nearest row of another class is a counterpart."""
        results = search_test_rows(evaluation)
        # The statistic is the mean itself, which `float` leaves as it is.
        return estimate_over_queries(evaluation, float, results.is_nearest_a_counterpart)
