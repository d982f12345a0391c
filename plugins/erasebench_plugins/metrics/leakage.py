"""How much of the concept the best attacker can still read."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import FEWEST_ROWS, Attempt, Findings, Guessed, with_floor
from erasebench_plugins.audit.breakdowns import by_class, surest
from erasebench_plugins.audit.panel import findings
from erasebench_plugins.audit.rounds import curve_rows
from erasebench_plugins.audit.scoring import oriented, reading
from erasebench_plugins.types import Array


class Leakage(erasebench.Metric):
    """The best test score of the suite's attackers, from 0 (nothing found) to 1.

    They train on the eraser's own rows and on fresh ones. A score is balanced accuracy, rescaled
    so that chance is 0, or R². For a vector the worst dimension counts. It is a lower bound: a
    better attacker may find more.
    """

    name = "leakage"
    heading = "Leakage"
    higher_is_better = False
    number_format = ".2f"
    uses_attackers = True

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found = findings(evaluation)
        best, winner = _best(evaluation, found), max(found.attempts, key=found.credited)
        classes = evaluation.test.concept.classes
        details = {
            "rows": _curve(evaluation, found) if evaluation.protocol.efforts else {},
            "class": by_class(evaluation, found.attempts, winner) if len(classes) > 2 else {},
            "surest": surest(evaluation, found.attempts, winner),
            "subgroup": _by_subgroup(evaluation, found),
        }
        return replace(best, details={kind: each for kind, each in details.items() if each})


class LinearLeakage(Leakage):
    """The leakage that linear attackers find, which is all that linear erasers promise to stop."""

    name = "linear-leakage"
    heading = "Linear"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found = findings(evaluation)
        if not (attempts := [each for each in found.attempts if each.is_linear]):
            raise erasebench.Undefined("The panel has no linear attacker.")
        return replace(_best(evaluation, found._replace(attempts=attempts)), parts={})


def _best(evaluation: erasebench.Evaluation, found: Findings) -> erasebench.Estimate:
    attempts, winner = found.attempts, max(found.attempts, key=found.credited)
    value, truth = found.credited(winner), winner.test.truth
    draws = evaluation.bootstrap(lambda rows: reading(truth[rows], winner.guessed[rows]))
    parts = {
        name: max(scores)
        for dimension, name in enumerate(evaluation.test.concept.dimensions)
        if (scores := [found.credited(each) for each in attempts if each.dimension == dimension])
    }
    return erasebench.Estimate(
        value,
        draws=[draw - winner.score + value for draw in draws],
        floor=found.floor,
        source=winner.source if value > 0 else "none",
        parts=parts,
    )


def _curve(evaluation: erasebench.Evaluation, found: Findings) -> dict[str, erasebench.Estimate]:
    """The most that was found with up to so many labelled rows."""
    return {
        str(rows): erasebench.Estimate(max(scores))
        for rows in curve_rows(evaluation)
        if (scores := [found.credited(each) for each in found.attempts if each.rows <= rows])
    }


def _by_subgroup(
    evaluation: erasebench.Evaluation, found: Findings
) -> dict[str, erasebench.Estimate]:
    """The more of what the attackers find there, and what those trained only there do."""
    subgroups, estimates = evaluation.test.subgroups, {}
    for name in () if subgroups is None else np.unique(subgroups):
        parts = {key: vars(evaluation)[key] for key in ("train", "holdout", "test", "spare")}
        own = replace(evaluation, **{k: e and e[e.subgroups == name] for k, e in parts.items()})
        rows = subgroups == name
        attempts = [_among(e, rows) for e in found.attempts if np.ptp(e.test.truth[rows])]
        if attempts and rows.sum() >= FEWEST_ROWS:
            candidates = [_best(own, with_floor(attempts, own.test.groups, own.seed))]
            with suppress(erasebench.Undefined):
                candidates.append(_best(own, findings(own)))
            estimates[str(name)] = max(candidates, key=lambda each: each.value)
    return estimates


def _among(attempt: Attempt, rows: Array) -> Attempt:
    test = Guessed(attempt.test.truth[rows], attempt.test.guessed[rows], None)
    guessed = oriented(test.truth, test.guessed)
    score = max(reading(test.truth, guessed), 0.0)
    return replace(attempt, test=test, check=None, guessed=guessed, score=score, recurrence=0.0)
