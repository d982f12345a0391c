"""How much of the concept the best attacker can still read."""

from dataclasses import replace

import erasebench
from erasebench_plugins.audit.panel import Attempt, findings
from erasebench_plugins.audit.scoring import reading


class Leakage(erasebench.Metric):
    """The best test score of the suite's attackers, from 0 (nothing found) to 1.

    Each trains once on the eraser's own rows and once on fresh rows. A score is balanced accuracy,
    rescaled so that chance is 0, or R². For a vector the worst dimension counts. It is a lower
    bound: a better attacker may find more.
    """

    name = "leakage"
    heading = "Leakage"
    higher_is_better = False
    number_format = ".2f"
    uses_attackers = True

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        return _best(evaluation, findings(evaluation).attempts)


class LinearLeakage(Leakage):
    """The leakage that linear attackers find, which is all that linear erasers promise to stop."""

    name = "linear-leakage"
    heading = "Linear"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        attempts = [each for each in findings(evaluation).attempts if each.is_linear]
        if not attempts:
            raise erasebench.Undefined("The panel has no linear attacker.")
        return replace(_best(evaluation, attempts), parts={})


def _best(evaluation: erasebench.Evaluation, attempts: list[Attempt]) -> erasebench.Estimate:
    found, names = findings(evaluation), evaluation.test.concept.dimensions
    winner = max(attempts, key=found.credited)
    value = found.credited(winner)
    draws = evaluation.bootstrap(lambda rows: reading(winner.truth[rows], winner.guessed[rows]))
    parts = {
        name: max(scores)
        for dimension, name in enumerate(names)
        if (scores := [found.credited(each) for each in attempts if each.dimension == dimension])
    }
    return erasebench.Estimate(
        value,
        draws=[draw - winner.score + value for draw in draws],
        floor=found.floor,
        source=winner.source if value > 0 else "none",
        parts=parts,
    )
