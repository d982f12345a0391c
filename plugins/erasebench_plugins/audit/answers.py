"""What the built-in attackers have in common: they say more than their guesses."""

from typing import NamedTuple

import erasebench
from erasebench_plugins.audit.targets import Scores, guesses, log_odds
from erasebench_plugins.types import Array


class Answer(NamedTuple):
    """What an attacker says of the unlabelled rows."""

    guesses: Array
    #: Each class's log-odds, which say how sure a guess is, and which class comes next.
    odds: Array | None = None
    #: If the guesses come from scores, which can be blended with those of other attackers.
    scores: Scores | None = None


class Answering(erasebench.Attacker):
    """An attacker that gives a whole `Answer`."""

    def answer(self, attack: erasebench.Attack) -> Answer:
        raise NotImplementedError

    def guess(self, attack: erasebench.Attack) -> Array:
        return self.answer(attack).guesses


class Scorer(Answering):
    """An attacker that regresses on the concept's targets, and rehearses on left-out rows."""

    def scores(self, attack: erasebench.Attack) -> Scores:
        raise NotImplementedError

    def answer(self, attack: erasebench.Attack) -> Answer:
        return answer_from(attack, self.scores(attack))


def answer_from(attack: erasebench.Attack, scores: Scores) -> Answer:
    has_classes = attack.concept.kind == "categorical"
    odds = log_odds(attack, scores) if has_classes else None
    return Answer(guesses(attack, scores), odds, scores)


def answer_of(attacker: erasebench.Attacker, attack: erasebench.Attack) -> Answer:
    """Any other attacker, and a subclass that guesses in its own way, gives only guesses."""
    if isinstance(attacker, Answering) and type(attacker).guess is Answering.guess:
        return attacker.answer(attack)
    return Answer(attacker.guess(attack))
