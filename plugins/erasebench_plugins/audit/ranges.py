"""Whether the rows in some range of a number can be picked out, above all its top and bottom ones.

R² says little of so few rows, and nothing of a range in the middle.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import erasebench
from erasebench_plugins.audit.attacks import ATTACKS_ON_RANGES
from erasebench_plugins.audit.attempts import FLOOR_QUANTILE, Findings
from erasebench_plugins.audit.findings import run_attacks
from erasebench_plugins.audit.pool import pooled_concept
from erasebench_plugins.types import Array

_TAIL_SHARES = (0.01, 0.05)
_MIDDLE_FIFTHS = ((0.2, 0.4), (0.4, 0.6), (0.6, 0.8))
# An attacker picks this many times as many test rows as the range has.
_PICKS = (1, 3, 8)
_FEWEST_TEST_ROWS = 2
_DRAWS = 200


class Range(NamedTuple):
    """The rows whose values in one dimension lie between two bounds."""

    name: str
    dimension: int
    #: 1 for the top, −1 for the bottom, and 0 for the middle.
    side: int
    #: For each row of the pool, whether it belongs.
    rows: Array


def exposed_ranges(
    evaluation: erasebench.Evaluation, found: Findings
) -> dict[str, erasebench.Estimate]:
    """Return, for each range, how often its rows are picked, less how often the others are.

    `found` is what the attackers made of the values themselves.
    """
    concept, test_count = pooled_concept(evaluation), len(evaluation.test.Z)
    ranges = []
    for dimension, column in enumerate(concept.values.reshape(len(concept), -1).T):
        owner = f" of {concept.dimensions[dimension]}" if concept.dimensions else ""
        for title, side, rows in _distinct([*_tails(column), *_middle_fifths(column)]):
            if _FEWEST_TEST_ROWS <= rows[-test_count:].sum() <= test_count / 2:
                ends = dict.fromkeys(f"{end:,.7g}" for end in np.sort(column[rows])[[0, -1]])
                values = f"values {' to '.join(ends)}" if len(ends) > 1 else f"value {min(ends)}"
                name = f"{title} {100 * rows.mean():.2g}%{owner} ({values})"
                ranges.append(Range(name, dimension, side, rows))
    if not ranges:
        return {}
    indicators = erasebench.Concept(np.column_stack([each.rows for each in ranges]), "vector")
    attempts = run_attacks(evaluation, indicators, ATTACKS_ON_RANGES)

    estimates = {}
    for place, (name, dimension, side, rows) in enumerate(ranges):
        suspicions = [each.guessed for each in attempts if each.dimension == place]
        correlation = 0.0
        if of_values := [each for each in found.attempts if each.dimension == dimension]:
            best = max(of_values, key=found.credited)
            correlation = found.credited(best) ** 0.5
            if side:
                suspicions.append(side * best.guessed)
        if suspicions:
            risk = (1 - FLOOR_QUANTILE) / (len(ranges) * len(suspicions) * len(_PICKS))
            estimates[name] = _exposure(
                evaluation, rows[-test_count:], suspicions, correlation, risk
            )
    return estimates


def _tails(column: Array) -> Iterator[tuple[str, int, Array]]:
    """Tied values stay together, so a tail may be somewhat larger or smaller than its share."""
    for title, side in (("top", 1), ("bottom", -1)):
        signed = side * column
        for share in _TAIL_SHARES:
            edge = np.sort(signed)[-max(round(share * len(signed)), 1)]
            is_too_common = (signed >= edge).mean() > 3 * share
            yield title, side, signed > edge if is_too_common else signed >= edge


def _middle_fifths(column: Array) -> Iterator[tuple[str, int, Array]]:
    for shares in _MIDDLE_FIFTHS:
        low, high = np.quantile(column, shares, method="lower")
        yield "middle", 0, (column > low) & (column <= high) & (column < column.max())


def _distinct(ranges: Sequence[tuple[str, int, Array]]) -> list[tuple[str, int, Array]]:
    return [*{rows.tobytes(): (title, side, rows) for title, side, rows in ranges}.values()]


def _exposure(
    evaluation: erasebench.Evaluation,
    is_inside: Array,
    suspicions: Sequence[Array],
    correlation: float,
    risk: float,
) -> erasebench.Estimate:
    """Return the best that any attacker does by picking the test rows that it suspects most.

    Its floor is what one pick reaches by luck with this risk, or else what the correlation of
    guesses and values explains: whoever reads a bell-shaped number with a correlation of r picks
    out its tails about that well.
    """
    count, groups = int(is_inside.sum()), evaluation.test.groups
    # The rows of one group are no independent evidence.
    independent = count if groups is None else len(np.unique(groups[is_inside]))
    candidates = []
    for suspicion in suspicions:
        places = np.argsort(np.argsort(-suspicion, kind="stable"))
        for times in _PICKS:
            picked = places < min(times * count, len(places) // 2)
            lucky_hits = binom.isf(risk, independent, picked.mean()) + 0.5
            floor = min(lucky_hits / independent, 1) - picked[~is_inside].mean()
            candidates.append((_gap(is_inside, picked), floor, picked))
    value, floor, picked = max(candidates, key=lambda each: (each[0] > each[1], each[0]))
    # Resampling a few rows that were all picked would claim certainty. Hence Jeffreys' interval.
    found = picked[is_inside].mean()
    shares = np.random.RandomState(evaluation.seed).beta(
        independent * found + 0.5, independent * (1 - found) + 0.5, _DRAWS
    )
    draws = [*(value + shares - shares.mean())]
    explained = correlation + 1.96 * math.sqrt(found * (1 - found) / independent)
    return erasebench.Estimate(max(value, 0), draws=draws, floor=min(max(floor, explained), 1))


def _gap(is_inside: Array, picked: Array) -> float:
    return float(picked[is_inside].mean() - picked[~is_inside].mean())
