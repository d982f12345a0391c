"""Cheaper ways to audit than with the whole panel of attackers at their default settings."""

from dataclasses import replace

from auditing import REGISTRY, measure

# These attackers find the most for their cost, so `leaks` tries them first.
_FIRST_ATTACKERS = ("linear", "quadratic", "trees", "vote", "kernel")
_SHORT_TRAINING = {"mlp": {"steps": 40}, "trees": {"rounds": 5}, "forest": {"trees": 3}}


def leaks(evaluation, bar):
    """Return whether the panel's leakage exceeds `bar`, which must be far above the noise floor.

    The panel scores as its best member, so each attacker runs only if those before it fall short.
    """
    names = dict.fromkeys([*_FIRST_ATTACKERS, *evaluation.attackers])
    return any(measure("leakage", _with_attackers(evaluation, name)).value > bar for name in names)


def linear_leakage(evaluation):
    """Return the metric "linear-leakage", given the linear attackers and one that it must ignore.

    More attackers of the second sort could only raise its noise floor.
    """
    linear = [name for name, attacker in evaluation.attackers.items() if attacker.is_linear]
    return measure("linear-leakage", _with_attackers(evaluation, *linear, "quadratic")).value


def brief_panel():
    """Return every attacker with short training, for tests that do not depend on their strength."""
    return [offer.item(**_SHORT_TRAINING.get(offer.name, {})) for offer in REGISTRY.all("attacker")]


def _with_attackers(evaluation, *names):
    """Return a copy of the evaluation that has only the named attackers."""
    return replace(evaluation, attackers={name: evaluation.attackers[name] for name in names})
