"""What the built-in attackers have in common: their guesses come from scores."""

from typing import ClassVar

import erasebench
from erasebench_plugins.audit.targets import Scores, guesses, log_odds
from erasebench_plugins.types import Array


class Scorer(erasebench.Attacker):
    """Scores also say how sure a guess is, and which class comes next."""

    #: How much more than the others it tends to gain from many rows, as a share of the best score.
    head_start: ClassVar[float] = 0.0

    def scores(self, attack: erasebench.Attack) -> Scores:
        raise NotImplementedError

    def guess(self, attack: erasebench.Attack) -> Array:
        return guesses(attack, self.scores(attack))


def guesses_and_odds(
    attacker: erasebench.Attacker, attack: erasebench.Attack
) -> tuple[Array, Array | None]:
    """Only a scorer tells the log-odds of classes, and only if its guesses are its scores'."""
    if not isinstance(attacker, Scorer) or type(attacker).guess is not Scorer.guess:
        return attacker.guess(attack), None
    scores, has_classes = attacker.scores(attack), attack.concept.kind == "categorical"
    return guesses(attack, scores), log_odds(attack, scores) if has_classes else None
