"""Measure whether the concept's classes mingle among each erased row's nearest neighbours."""

import erasebench
from erasebench_plugins.metrics.instruments.cosine_search import (
    SearchMetric,
    estimate_over_queries,
    search_test_rows,
)


class Mixing(SearchMetric):
    """The share of other classes among a row's ten nearest neighbours, relative to a perfect mix.

    A perfect mix has the class shares of the rows with the same task label, or of all rows if fewer
    than ten have that label. So classes that differ in content can still reach 1. So can noise:
    read it with `match`.
    """

    name = "mixing"
    heading = "Mixing"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the test rows' mean share of other classes, relative to a perfect mix."""
        results = search_test_rows(evaluation)
        return estimate_over_queries(
            evaluation,
            _relative_share,
            results.other_class_share,
            results.perfect_other_class_share,
        )


def _relative_share(share: float, perfect_share: float) -> float:
    """Return `share / perfect_share`, or 1 if even a perfect mix has no other classes."""
    if not perfect_share:
        return 1.0
    return share / perfect_share
