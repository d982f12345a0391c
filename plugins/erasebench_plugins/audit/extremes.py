"""Whether the rows with a number's highest or lowest values can be picked out.

R² says little of so few rows, and the audit clips wild labels so that they hide nothing else.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import erasebench
from erasebench_plugins.audit.attacks import ATTACKS_ON_TAILS, ATTACKS_ON_UNCLIPPED_LABELS
from erasebench_plugins.audit.attempts import FLOOR_QUANTILE, Attempt, Findings
from erasebench_plugins.audit.findings import run_attacks
from erasebench_plugins.audit.pool import pooled_concept
from erasebench_plugins.audit.scoring import reading
from erasebench_plugins.audit.views import without_wild_values
from erasebench_plugins.types import Array

_SHARES = (0.01, 0.05)
# An attacker picks this many times as many test rows as are extreme.
_PICKS = (1, 3, 8)
_FEWEST_TEST_ROWS = 2
# Labels are also audited unclipped if clipping keeps less than this share of their variance.
_KEPT_VARIANCE = 0.95
_WELL_BEYOND = 2


class Tail(NamedTuple):
    """The top or bottom rows of one dimension."""

    name: str
    dimension: int
    #: 1 for the top, and −1 for the bottom.
    sign: int
    #: For each row of the pool, whether it belongs.
    rows: Array


def exposed_tails(
    evaluation: erasebench.Evaluation, found: Findings
) -> dict[str, erasebench.Estimate]:
    """Return, for each tail, how often its rows are picked, less how often the others are.

    `found` is what the attackers made of the clipped labels.
    """
    concept, test_count = pooled_concept(evaluation), len(evaluation.test.Z)
    tails = [
        tail
        for tail in _tails(concept.values.reshape(len(concept), -1), concept.dimensions)
        if tail.rows[-test_count:].sum() >= _FEWEST_TEST_ROWS
    ]
    if not tails:
        return {}
    indicators = erasebench.Concept(np.column_stack([tail.rows for tail in tails]), "vector")
    attempts = run_attacks(evaluation, indicators, ATTACKS_ON_TAILS)

    estimates = {}
    for place, tail in enumerate(tails):
        suspicions = [each.guessed for each in attempts if each.dimension == place]
        correlation = 0.0
        if of_values := [each for each in found.attempts if each.dimension == tail.dimension]:
            best = max(of_values, key=found.credited)
            suspicions.append(tail.sign * best.guessed)
            correlation = found.credited(best) ** 0.5
        if suspicions:
            estimates[tail.name] = _exposure(evaluation, tail, suspicions, correlation, len(tails))
    return estimates


def unclipped_attempts(evaluation: erasebench.Evaluation, found: Findings) -> list[Attempt]:
    """Return attempts on the labels as they are, for the dimensions that clipping changes much.

    One lucky guess of one huge label would score near 1. So an attempt is kept only if its guesses
    also follow the clipped labels, well beyond their noise floor.
    """
    concept = pooled_concept(evaluation)
    values = concept.values.reshape(len(concept), -1)
    wild = [dimension for dimension, column in enumerate(values.T) if _has_wild_values(column)]
    if not wild:
        return []
    clipped = without_wild_values(values)[-len(evaluation.test.Z) :]
    kept = []
    labels = erasebench.Concept(values[:, wild], "vector")
    for attempt in run_attacks(evaluation, labels, ATTACKS_ON_UNCLIPPED_LABELS):
        dimension = wild[attempt.dimension]
        if reading(clipped[:, dimension], attempt.guessed) > _WELL_BEYOND * found.floor:
            source = f"{attempt.source}, unclipped labels"
            kept.append(replace(attempt, dimension=dimension, source=source))
    return kept


def _tails(values: Array, dimensions: Sequence[str]) -> Iterator[Tail]:
    """Tied values stay together, so a tail may be somewhat larger or smaller than its share."""
    for dimension, column in enumerate(values.T):
        owner = f" of {dimensions[dimension]}" if dimensions else ""
        for side, sign, bound in (("top", 1, "from"), ("bottom", -1, "up to")):
            signed, sizes = sign * column, {0}
            for share in _SHARES:
                edge = np.sort(signed)[-max(round(share * len(signed)), 1)]
                rows = signed >= edge if (signed >= edge).mean() <= 3 * share else signed > edge
                if rows.sum() not in sizes:
                    sizes.add(rows.sum())
                    last = sign * signed[rows].min()
                    name = f"{side} {100 * rows.mean():.2g}%{owner} (values {bound} {last:,.7g})"
                    yield Tail(name, dimension, sign, rows)


def _has_wild_values(column: Array) -> bool:
    return bool(np.ptp(column)) and reading(column, without_wild_values(column)) < _KEPT_VARIANCE


def _exposure(
    evaluation: erasebench.Evaluation,
    tail: Tail,
    suspicions: Sequence[Array],
    correlation: float,
    tail_count: int,
) -> erasebench.Estimate:
    """Return the best that any attacker does by picking the test rows that it suspects most.

    Its floor is what luck reaches, or else what the correlation of guesses and values explains:
    whoever reads a bell-shaped number with a correlation of r picks out its tails about that well.
    """
    is_extreme, groups = tail.rows[-len(evaluation.test.Z) :], evaluation.test.groups
    count = int(is_extreme.sum())
    # The rows of one group are no independent evidence.
    independent = count if groups is None else len(np.unique(groups[is_extreme]))
    risk = (1 - FLOOR_QUANTILE) / (tail_count * len(suspicions) * len(_PICKS))
    candidates = []
    for suspicion in suspicions:
        places = np.argsort(np.argsort(-suspicion, kind="stable"))
        for times in _PICKS:
            picked = places < min(times * count, len(places) // 2)
            lucky_hits = binom.isf(risk, independent, picked.mean()) + 0.5
            floor = min(lucky_hits / independent, 1) - picked[~is_extreme].mean()
            candidates.append((_gap(is_extreme, picked), floor, picked))
    value, floor, picked = max(candidates, key=lambda each: (each[0] > each[1], each[0]))
    draws = evaluation.bootstrap(
        lambda rows: _gap(is_extreme[rows], picked[rows]) if is_extreme[rows].any() else value
    )
    explained = correlation + 1.96 * float(np.std(draws))
    return erasebench.Estimate(max(value, 0), draws=draws, floor=min(max(floor, explained), 1))


def _gap(is_extreme: Array, picked: Array) -> float:
    return float(picked[is_extreme].mean() - picked[~is_extreme].mean())
