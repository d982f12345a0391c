"""Compute how far a sum of independent, bounded terms can fall below its mean by luck.

Term i lies between 0 and `ranges[i]`, and nothing else is known of it. The *slack* is a distance
that the sum falls short by in at most 5% of samples. It holds for any number of terms, and is no
large-sample approximation.
"""

import math

import numpy as np
from scipy.special import ndtri

from erasebench_plugins.types import Array

_RISK = 0.05
# The constant of the Berry-Esseen theorem for terms of unequal distributions (Shevtsova 2010).
_BERRY_ESSEEN = 0.56
# The sum's unknown standard deviation is covered by this many intervals.
_INTERVALS = 1000


def slack_of_sum(ranges: Array) -> float:
    """Return the slack, as the least that three inequalities allow.

    Hoeffding's inequality needs no standard deviation. The other two do, so the better of them is
    taken for each standard deviation that the sum could have, and then the worst of those cases.
    """
    highest_deviation = math.sqrt(np.square(ranges).sum()) / 2
    by_hoeffding = highest_deviation * math.sqrt(2 * math.log(1 / _RISK))

    ends = np.linspace(0, highest_deviation, _INTERVALS + 1)
    low, high = ends[:-1], ends[1:]
    by_deviation = np.minimum(_by_bernstein(ranges, high), _by_berry_esseen(ranges, low, high))
    return min(by_hoeffding, float(by_deviation.max()))


def _by_bernstein(ranges: Array, deviations: Array) -> Array:
    """Return the slack of sums whose standard deviations are at most `deviations`."""
    log_odds = math.log(1 / _RISK)
    for_one_term = ranges.max() * log_odds / 3
    return np.asarray(for_one_term + np.sqrt(for_one_term**2 + 2 * log_odds * deviations**2))


def _by_berry_esseen(ranges: Array, low: Array, high: Array) -> Array:
    """Return the slack of sums whose standard deviations lie between `low` and `high`.

    It is a quantile of the normal distribution, at a risk that is lowered by the most that the
    sum's distribution can differ from the normal one. If no risk is left, it is infinite.
    """
    # A term's third absolute central moment is at most its range times its variance, and at most
    # an eighth of its cubed range.
    with np.errstate(divide="ignore"):
        relative_moments = np.minimum(ranges.max() / low, (ranges**3).sum() / 8 / low**3)
    risk_left = np.maximum(_RISK - _BERRY_ESSEEN * relative_moments, 0)
    return np.asarray(-ndtri(risk_left) * high)
