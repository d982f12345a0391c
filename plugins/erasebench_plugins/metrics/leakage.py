"""How much of the concept the best attacker can still read."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import FEWEST_ROWS, Attempt, Findings, Guessed, with_floor
from erasebench_plugins.audit.attributes import by_attribute
from erasebench_plugins.audit.breakdowns import by_class, surest
from erasebench_plugins.audit.findings import findings
from erasebench_plugins.audit.ranges import exposed_ranges
from erasebench_plugins.audit.scoring import oriented, reading
from erasebench_plugins.audit.unclipped import unclipped_attempts
from erasebench_plugins.types import Array


class Leakage(erasebench.Metric):
    """The best test score of the suite's attackers, from 0 (nothing found) to 1.

    They train on the eraser's own rows and on fresh ones. A score is balanced accuracy, rescaled
    so that chance is 0, or R². For a vector the worst dimension counts. If the user named several
    attributes, the highest of each alone and of their combination counts. It is a lower bound: a
    better attacker may find more.
    """

    name = "leakage"
    revision = 2
    heading = "Leakage"
    higher_is_better = False
    number_format = ".2f"
    uses_attackers = True

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        together, alone = self._of_one_concept(evaluation), {}
        for name, of_attribute in by_attribute(evaluation).items():
            with suppress(erasebench.Undefined):  # The gate names an attribute that has no figure.
                alone[name] = self._of_one_concept(of_attribute)
        if not alone:
            return together
        highest = max([*alone.values(), together], key=lambda each: each.value)
        details = {
            **together.details,
            "rows": highest.details.get("rows", {}),
            "attribute": alone,
            "combination": {"": replace(together, details={})},
        }
        parts: dict[str, float] = {}
        for name, estimate in alone.items():
            parts |= estimate.parts or {name: estimate.value}
        return replace(highest, parts=parts, details=details)

    def _of_one_concept(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found, classes = findings(evaluation), evaluation.test.concept.classes
        winner = max(found.attempts, key=found.credited)
        unclipped = [] if classes else unclipped_attempts(evaluation, found)
        # The best of many is partly luck, and those with the fewest rows would add little else.
        fewest = min(attempt.rows for attempt in found.attempts)
        strong = [each for each in found.attempts if each.rows > fewest or each is winner]
        with_unclipped = replace(found, attempts=found.attempts + unclipped)
        details = {"rows": _curve(with_unclipped), "subgroup": _by_subgroup(evaluation, found)}
        if len(classes) > 2:
            details["class"] = by_class(evaluation, strong, winner)
        # A vector of attributes leaves these two to the audits of the attributes.
        if classes or not evaluation.test.concept.attributes:
            details["surest"] = surest(evaluation, strong, winner)
            details["range"] = {} if classes else exposed_ranges(evaluation, found)
        details = {kind: figures for kind, figures in details.items() if figures}
        return replace(_best(evaluation, with_unclipped), details=details)


class LinearLeakage(Leakage):
    """The leakage that linear attackers find, which is all that linear erasers promise to stop."""

    name = "linear-leakage"
    heading = "Linear"

    def _of_one_concept(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        found = findings(evaluation)
        if not (attempts := [each for each in found.attempts if each.is_linear]):
            raise erasebench.Undefined("The panel has no linear attacker.")
        return replace(_best(evaluation, replace(found, attempts=attempts)), parts={})


def _best(evaluation: erasebench.Evaluation, found: Findings) -> erasebench.Estimate:
    attempts = found.attempts
    winner = max(attempts, key=lambda each: (found.credited(each), each.score))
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


def _curve(found: Findings) -> dict[str, erasebench.Estimate]:
    """Return the most that was found with up to so many labelled rows."""
    *fewer, most = sorted({each.rows for each in found.attempts})
    # A size near the largest would hide how fast leakage still rises.
    sizes = [*(rows for rows in fewer if rows <= 2 * most / 3), most]
    return {
        str(rows): erasebench.Estimate(
            max(found.credited(each) for each in found.attempts if each.rows <= rows)
        )
        for rows in sizes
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
    return replace(attempt, test=test, guessed=guessed, score=score, recurrence=0.0)
