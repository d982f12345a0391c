"""An audit's figures under a suite that has a score of its own."""

from collections.abc import Mapping

from erasebench.ranking.standings import product
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import Audit
from erasebench.results.result import Outcome, Ranking


def record_product(
    audit: Audit, ranking: Ranking, before: Mapping[str, Outcome], after: Mapping[str, Outcome]
) -> None:
    """`before` is empty if nothing was erased."""
    audit.score_factors = [*ranking.product]
    was, now = (
        Sampled.paired(product, *(Sampled.of({0: found[label]}) for label in ranking.product))
        if found.keys() >= {*ranking.product}
        else None
        for found in (before, after)
    )
    audit.score, audit.original_score = (each.mean if each else None for each in (now, was))
    audit.original_measures = {e: before[e].value or 0.0 for e in ranking.product if e in before}
    if was and now and (loss := was.lead_over(now)) and loss[0] > loss[1]:
        audit.warn(
            f"The erasure does harm: the score falls from {was.mean:.2f} to {now.mean:.2f}. Keep "
            "the vectors as they were, or see what `erasebench run --data` recommends."
        )
