"""The checks that an attacker, a model that predicts the concept, keeps its contract."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.checks.check import Check
from erasebench.checks.samples import WIDTH, make_sample
from erasebench.contracts.attacker import Attack, Attacker
from erasebench.contracts.concept import KINDS, Concept


def attacker_checks(cls: type[Attacker], values: dict[str, Any]) -> Iterator[Check]:
    """Yield a check for each kind of concept that an attacker takes, given its parameters."""
    sample = make_sample()
    for kind in KINDS:
        if kind in cls.concept_kinds:
            concept = sample.concepts[kind][-1]  # If it is categorical, it has three classes.
            yield Check(
                f"a guess for each row of {kind} concepts",
                partial(_check_guesses, cls, values, _make_attack(sample.X, concept)),
                fix="return class codes or finite numbers, in the form of attack.concept.values.",
            )


def _make_attack(X: Array, concept: Concept) -> Attack:
    """Return an attack on standardised rows, whose first half is labelled."""
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    labelled, unlabelled = np.split(standardised, 2)
    # An attacker gets its rows in several forms, called views. Here one serves for all.
    view = (read_only(labelled), read_only(unlabelled))
    return Attack(
        concept=concept[: len(labelled)],
        standardised=view,
        whitened=view,
        spreads=np.ones(WIDTH),
        seed=0,
        device="cpu",
    )


def _check_guesses(cls: type[Attacker], values: dict[str, Any], attack: Attack) -> str | None:
    """Run a new attacker. Return None if it guesses a valid label for each row, else a message."""
    concept = attack.concept
    guesses = np.asarray(cls(**values).guess(attack))
    # There are as many unlabelled rows as labelled ones.
    is_valid = guesses.shape == concept.shape and np.isfinite(guesses).all()
    if is_valid and concept.classes:
        is_valid = np.isin(guesses, concept.values).all()
    if not is_valid:
        return f"It returned {guesses.dtype} of shape {guesses.shape}."
    return None
