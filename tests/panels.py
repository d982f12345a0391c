"""Cheaper audits than that of the whole panel at its defaults."""

from dataclasses import replace

from auditing import REGISTRY, measure

# The cheapest for what they find come first.
_ORDER = ("linear", "quadratic", "trees", "vote", "kernel")
_BRIEF = {"mlp": {"steps": 40}, "trees": {"rounds": 5}, "forest": {"trees": 3}}


def leaks(evaluation, bar):
    """Whether the panel's leakage exceeds `bar`, which must be far above the noise floor.

    The panel scores as its best member, so each attacker runs only if those before it fall short.
    """
    names = dict.fromkeys([*_ORDER, *evaluation.attackers])
    return any(measure("leakage", _only(evaluation, name)).value > bar for name in names)


def linear_leakage(evaluation):
    """With one attacker that it must ignore. More of those could only raise its noise floor."""
    linear = [name for name, attacker in evaluation.attackers.items() if attacker.is_linear]
    return measure("linear-leakage", _only(evaluation, *linear, "quadratic")).value


def brief_panel():
    """Every attacker, with short training: for tests that do not turn on their strength."""
    return [offer.item(**_BRIEF.get(offer.name, {})) for offer in REGISTRY.all("attacker")]


def _only(evaluation, *names):
    return replace(evaluation, attackers={name: evaluation.attackers[name] for name in names})
