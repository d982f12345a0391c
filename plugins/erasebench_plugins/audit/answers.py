"""Base classes for the built-in attackers, which report more than their guesses.

An `Attack` holds labelled rows to learn from, and unlabelled rows. The plugin contract asks an
attacker only for a guess of each unlabelled row's concept. The built-in attackers also say how sure
they are, and most give predictions that can be blended with others.
"""

from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.audit.predictions import Predictions, class_log_odds, in_concept_units
from erasebench_plugins.types import Array


class Answer(NamedTuple):
    """Everything that an attacker says about the unlabelled rows."""

    #: A class code, a number or a vector for each row.
    guesses: Array
    #: For each row and class, the log-odds. They say how sure a guess is, and what comes second.
    log_odds: Array | None = None
    #: The regression outputs that the guesses came from, if any. These can be blended.
    predictions: Predictions | None = None


class AnsweringAttacker(erasebench.Attacker):
    """An attacker that gives a whole `Answer`. A subclass writes `answer`."""

    def answer(self, attack: erasebench.Attack) -> Answer:
        """Learn from the labelled rows, and return an answer for the unlabelled rows."""
        raise NotImplementedError

    def guess(self, attack: erasebench.Attack) -> Array:
        """Return only the guesses of the answer, as the plugin contract asks."""
        return self.answer(attack).guesses


class RegressionAttacker(AnsweringAttacker):
    """An attacker that regresses on the concept as columns. A subclass writes `predict`."""

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Fit the model, and predict both left-out labelled rows and the unlabelled rows."""
        raise NotImplementedError

    def answer(self, attack: erasebench.Attack) -> Answer:
        """Return the answer that follows from the model's predictions."""
        return answer_from_predictions(attack, self.predict(attack))


def answer_from_predictions(attack: erasebench.Attack, predictions: Predictions) -> Answer:
    """Return the answer that regression outputs imply: the likeliest classes, or numbers."""
    if attack.concept.kind != "categorical":
        return Answer(in_concept_units(attack, predictions), predictions=predictions)
    log_odds = class_log_odds(attack, predictions)
    return Answer(np.asarray(log_odds.argmax(axis=1)), log_odds, predictions)


def ask_attacker(attacker: erasebench.Attacker, attack: erasebench.Attack) -> Answer:
    """Run any attacker, and return as full an answer as it can give.

    A third party's attacker gives only guesses. So does a subclass of a built-in one that overrides
    `guess`, since its `answer` would bypass the override.
    """
    if isinstance(attacker, AnsweringAttacker) and type(attacker).guess is AnsweringAttacker.guess:
        return attacker.answer(attack)
    return Answer(attacker.guess(attack))


def validate_answer(attacker_label: str, answer: Answer, attack: erasebench.Attack) -> Answer:
    """Return the answer with integer class codes, or with numbers clipped to the labels' range.

    Raises:
        InputError: if the guesses are not in the concept's form. The message names the attacker by
            `attacker_label`.
    """
    concept = attack.concept
    guesses = np.asarray(answer.guesses)
    _, unlabelled = attack.whitened
    shape = (len(unlabelled), *concept.shape[1:])
    is_numeric = guesses.dtype.kind in "biuf"  # Booleans, integers or floats.
    if guesses.shape != shape or not is_numeric or not np.isfinite(guesses).all():
        raise erasebench.InputError(
            f"The attacker {attacker_label} must return finite numbers of shape {shape}, but "
            f"returned {guesses.dtype} of shape {guesses.shape}."
        )
    if concept.kind != "categorical":
        # One absurd guess would undo the correlation of all the others.
        clipped = np.clip(guesses, concept.values.min(axis=0), concept.values.max(axis=0))
        return answer._replace(guesses=clipped)
    if not np.isin(guesses, range(len(concept.classes))).all():
        raise erasebench.InputError(
            f"The attacker {attacker_label} must return class codes, not scores."
        )
    return answer._replace(guesses=guesses.astype(np.int64))
