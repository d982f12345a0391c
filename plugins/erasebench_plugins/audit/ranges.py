"""Measure whether attackers can pick out the rows in a range of a number, such as its top 1%.

The leakage of a number is an R², which says little about so few rows, and nothing about a range in
the middle. So attackers also learn to tell each range from the rest. Each attacker gives every test
row a *suspicion*, and then *picks* the rows that it suspects most. A range's leakage is how often
its rows are picked, less how often the other rows are. Its *noise floor* is the leakage that luck
alone can reach.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import erasebench
from erasebench_plugins.audit.attacks import ATTACKS_ON_RANGES
from erasebench_plugins.audit.attempts import FLOOR_QUANTILE, AttackResults
from erasebench_plugins.audit.pooled_rows import pooled_concept
from erasebench_plugins.audit.runner import run_attacks
from erasebench_plugins.types import Array

_TAIL_SHARES = (0.01, 0.05)
_MIDDLE_FIFTHS = ((0.2, 0.4), (0.4, 0.6), (0.6, 0.8))
# For each end of a number, the sign that makes the values at that end the largest.
_TAIL_SIGNS = {"top": 1, "bottom": -1}
# An attacker tries picking each of these multiples of the range's number of test rows.
_PICK_MULTIPLES = (1, 3, 8)
_FEWEST_TEST_ROWS = 2
_POSTERIOR_SAMPLES = 200
# A 95% interval reaches this many standard errors to each side.
_INTERVAL_ERRORS = 1.96


class _Range(NamedTuple):
    """The rows whose values in one dimension of the concept lie between two bounds."""

    name: str
    dimension: int
    #: "top", "bottom" or "middle".
    position: str
    #: Whether each row of the evaluation is in the range. The test rows come last.
    is_inside: Array


class _Pick(NamedTuple):
    """One choice of test rows by an attacker, with its leakage and what luck could have reached."""

    is_picked: Array
    leakage: float
    noise_floor: float


def leakage_by_range(
    evaluation: erasebench.Evaluation, main_results: AttackResults
) -> dict[str, erasebench.Estimate]:
    """Return the leakage of each range of a numeric concept, by the range's name.

    `main_results` holds the attackers' scored guesses of the numbers themselves, one attempt for
    each attacker and dimension.
    """
    n_test = len(evaluation.test.Z)
    ranges = _find_ranges(pooled_concept(evaluation), n_test)
    if not ranges:
        return {}
    indicators = np.column_stack([value_range.is_inside for value_range in ranges])
    # The ranges are attacked as one vector concept, with a dimension of 0s and 1s for each range.
    attempts = run_attacks(evaluation, erasebench.Concept(indicators, "vector"), ATTACKS_ON_RANGES)

    estimates = {}
    for index, (name, dimension, position, is_inside) in enumerate(ranges):
        suspicions = [attempt.guesses for attempt in attempts if attempt.dimension == index]
        correlation = 0.0
        attempts_on_number = [
            attempt for attempt in main_results.attempts if attempt.dimension == dimension
        ]
        if attempts_on_number:
            best = max(attempts_on_number, key=main_results.credited_score)
            correlation = main_results.credited_score(best) ** 0.5  # The score is an R².
            if position in _TAIL_SIGNS:  # A guess of the number itself points to its tails too.
                suspicions.append(_TAIL_SIGNS[position] * best.guesses)
        if not suspicions:
            continue
        # All picks together get the same 1% chance of passing a floor as the main attacks do.
        n_picks = len(ranges) * len(suspicions) * len(_PICK_MULTIPLES)
        risk = (1 - FLOOR_QUANTILE) / n_picks
        estimates[name] = _estimate_range_leakage(
            evaluation, is_inside[-n_test:], suspicions, correlation=correlation, risk=risk
        )
    return estimates


def _find_ranges(concept: erasebench.Concept, n_test: int) -> list[_Range]:
    """Return the tails and the middle fifths of each dimension of the concept.

    A range is left out if it holds fewer than two test rows, or more than half of them.
    `concept` has labels for all rows, of which the last `n_test` are the test rows.
    """
    ranges = []
    for dimension, column in enumerate(concept.values.reshape(len(concept), -1).T):
        # Tied values can give two ranges the same rows. Only one of them is kept.
        distinct = {
            is_inside.tobytes(): (position, is_inside)
            for position, is_inside in (*_tails(column), *_middle_fifths(column))
        }
        for position, is_inside in distinct.values():
            if not _FEWEST_TEST_ROWS <= is_inside[-n_test:].sum() <= n_test / 2:
                continue
            name = f"{position} {100 * is_inside.mean():.2g}%"
            if concept.dimensions:
                name += f" of {concept.dimensions[dimension]}"
            name += f" ({_describe_values(column[is_inside])})"
            ranges.append(_Range(name, dimension, position, is_inside))
    return ranges


def _describe_values(values: Array) -> str:
    """Return the span of some values in words, as in "values 3 to 7" or "value 3"."""
    ordered = np.sort(values)
    lowest = f"{ordered[0]:,.7g}"
    highest = f"{ordered[-1]:,.7g}"
    if lowest == highest:
        return f"value {lowest}"
    return f"values {lowest} to {highest}"


def _tails(column: Array) -> Iterator[tuple[str, Array]]:
    """Yield "top" or "bottom" with a mask of the rows, for the 1% and the 5% at each end.

    Tied values stay together, so a tail may be somewhat larger or smaller than its share.
    """
    for position, sign in _TAIL_SIGNS.items():
        signed = sign * column
        for share in _TAIL_SHARES:
            n_rows = max(round(share * len(signed)), 1)
            edge = np.sort(signed)[-n_rows]
            is_inside = signed >= edge
            if is_inside.mean() > 3 * share:  # The value at the edge is too common to be included.
                is_inside = signed > edge
            yield position, is_inside


def _middle_fifths(column: Array) -> Iterator[tuple[str, Array]]:
    """Yield "middle" with a mask of the rows, for each of the three middle fifths of the values."""
    for shares in _MIDDLE_FIFTHS:
        low, high = np.quantile(column, shares, method="lower")
        yield "middle", (column > low) & (column <= high) & (column < column.max())


def _estimate_range_leakage(
    evaluation: erasebench.Evaluation,
    is_inside: Array,
    suspicions: Sequence[Array],
    correlation: float,
    risk: float,
) -> erasebench.Estimate:
    """Return the leakage of the best pick for one range, with its uncertainty and its floor.

    The floor is what luck can reach, or what the overall correlation explains if that is more:
    whoever reads a bell-shaped number with a correlation of r picks out its tails about that well.

    Args:
        evaluation: gives the seed, and the groups of the test rows.
        is_inside: whether each test row is in the range.
        suspicions: for each attacker, a number for each test row that is higher inside the range.
        correlation: how well the best guesses of the number correlate with its true values.
        risk: the probability with which one pick may pass its noise floor by luck.
    """
    groups = evaluation.test.groups
    # Rows with the same value in `groups` belong together, and are not independent evidence.
    n_independent = int(is_inside.sum()) if groups is None else len(np.unique(groups[is_inside]))
    picks: list[_Pick] = []
    for suspicion in suspicions:
        picks += _pick_most_suspect_rows(suspicion, is_inside, n_independent, risk)
    best = max(picks, key=lambda pick: (pick.leakage > pick.noise_floor, pick.leakage))

    # Resampling a few rows that were all picked would claim certainty. So in place of bootstrap
    # samples, take samples of the recall from its posterior under Jeffreys' prior.
    recall = best.is_picked[is_inside].mean()
    recall_samples = np.random.RandomState(evaluation.seed).beta(
        n_independent * recall + 0.5, n_independent * (1 - recall) + 0.5, _POSTERIOR_SAMPLES
    )
    draws = list(best.leakage + recall_samples - recall_samples.mean())

    recall_margin = _INTERVAL_ERRORS * math.sqrt(recall * (1 - recall) / n_independent)
    floor = min(max(best.noise_floor, correlation + recall_margin), 1)
    return erasebench.Estimate(max(best.leakage, 0), draws=draws, floor=floor)


def _pick_most_suspect_rows(
    suspicion: Array, is_inside: Array, n_independent: int, risk: float
) -> Iterator[_Pick]:
    """Yield picks of 1, 3 and 8 times as many test rows as the range has, but at most half of all.

    A pick's noise floor is the leakage that luck exceeds with probability `risk`, if the range
    holds `n_independent` independent rows.
    """
    n_inside = int(is_inside.sum())
    ranks = np.argsort(np.argsort(-suspicion, kind="stable"))
    for multiple in _PICK_MULTIPLES:
        is_picked = ranks < min(multiple * n_inside, len(ranks) // 2)
        false_alarm_rate = is_picked[~is_inside].mean()
        # Half a row is added, so that a pick must have more hits than luck to pass the floor.
        lucky_hits = binom.isf(risk, n_independent, is_picked.mean()) + 0.5
        yield _Pick(
            is_picked=is_picked,
            leakage=float(is_picked[is_inside].mean() - false_alarm_rate),
            noise_floor=min(lucky_hits / n_independent, 1) - false_alarm_rate,
        )
