"""Means over seeds, with 95% intervals from the stored bootstrap draws."""

import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from erasebench.results.result import Outcome

# The 97.5% points of Student's t, for 1 to 4 degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776)
#: Scores that are this close tie, however narrow the interval of their difference is.
TIE = 0.005


@dataclass(frozen=True)
class Sampled:
    """For each seed: a value, and then the same on each resample of the test rows."""

    by_seed: Mapping[int, Sequence[float]]

    @classmethod
    def of(cls, scores: Mapping[int, Outcome]) -> Self:
        by_seed = {}
        for seed, score in scores.items():
            if score.value is not None:
                by_seed[seed] = [
                    score.value,
                    *(score.draws.values(score.value) if score.draws else ()),
                ]
        return cls(by_seed)

    @classmethod
    def paired(cls, combine: Callable[..., float], *parts: Self) -> Self:
        """A function of several quantities, draw by draw, on the seeds that all of them have."""
        seeds = sorted(set.intersection(*(set(part.by_seed) for part in parts)))
        by_seed = {}
        for seed in seeds:
            series = [part.by_seed[seed] for part in parts]
            longest = max(map(len, series))
            # A metric without draws is taken as exact.
            series = [[*each] * longest if len(each) == 1 else each for each in series]
            by_seed[seed] = list(map(combine, *series))
        return cls(by_seed)

    @property
    def mean(self) -> float:
        return statistics.fmean(series[0] for series in self.by_seed.values())

    @property
    def spread(self) -> float | None:
        values = [series[0] for series in self.by_seed.values()]
        return math.sqrt(_variance(values)) if len(values) > 1 else None

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval.

        Seeds split the same rows anew, so more seeds do not shrink the test rows' share of it.
        """
        values = [series[0] for series in self.by_seed.values()]
        return _margin(values, [math.hypot(*each) ** 2 for each in self._deviations.values()])

    def lead_over(self, other: Self) -> tuple[float, float] | None:
        """The mean and margin of the paired difference. None if they share no seed."""
        seeds = self.by_seed.keys() & other.by_seed.keys()
        values = [self.by_seed[seed][0] - other.by_seed[seed][0] for seed in seeds]
        pairs = [(self._deviations[seed], other._deviations[seed]) for seed in seeds]
        if not seeds:
            return None
        if any(a and b and len(a) != len(b) for a, b in pairs):
            difference = self.paired(operator.sub, self, other)
            return difference.mean, difference.margin
        # A table has thousands of pairs, and `dist` takes each at the speed of C.
        spreads = [math.dist(a, b) if a and b else math.hypot(*a, *b) for a, b in pairs]
        return statistics.fmean(values), _margin(values, [each**2 for each in spreads])

    @cached_property
    def _deviations(self) -> dict[int, tuple[float, ...]]:
        return {seed: _scaled_deviations(series[1:]) for seed, series in self.by_seed.items()}


def _margin(values: Sequence[float], variances: Sequence[float]) -> float:
    """From each seed's value, and the variance of its draws."""
    within, between = statistics.fmean(variances), _variance(values) / len(values)
    # Welch and Satterthwaite: a spread from few seeds is itself uncertain.
    freedom = (len(values) - 1) * (1 + within / between) ** 2 if between > 1e-30 else math.inf
    return _t(freedom) * math.sqrt(within + between)


def is_clear_lead(lead: float, margin: float) -> bool:
    """Whether a paired difference is both beyond its 95% margin and large enough to matter."""
    return lead > max(margin, TIE)


def average(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The mean and margin over independent datasets, from those on each."""
    means, margins = zip(*parts, strict=True)
    return statistics.fmean(means), math.hypot(*margins) / len(parts)


def _variance(draws: Sequence[float]) -> float:
    return math.hypot(*_scaled_deviations(draws)) ** 2


def _scaled_deviations(draws: Sequence[float]) -> tuple[float, ...]:
    """Their squares sum to the variance."""
    if len(draws) < 2:
        return ()
    mean, scale = statistics.fmean(draws), (len(draws) - 1) ** -0.5
    return tuple([(draw - mean) * scale for draw in draws])


def _t(freedom: float) -> float:
    # From 5 on, this expansion is within 0.01.
    return _T[int(freedom) - 1] if freedom < 5 else 1.96 + 2.372 / freedom + 3.3 / freedom**2
