"""Means over seeds, with 95% intervals from the stored bootstrap draws."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from erasebench.running.results import Outcome

# The 97.5% points of Student's t, for 1 to 4 degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776)


@dataclass(frozen=True)
class Sampled:
    """For each seed: a value, and then the same on each resample of the test rows."""

    by_seed: Mapping[int, Sequence[float]]

    @classmethod
    def of(cls, scores: Mapping[int, Outcome]) -> Self:
        by_seed = {}
        for seed, score in scores.items():
            if score.value is not None:
                deviations = score.draws.deviations if score.draws else []
                by_seed[seed] = [score.value + each for each in (0, *deviations)]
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
        return statistics.stdev(values) if len(values) > 1 else None

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval.

        Seeds split the same rows anew, so more seeds do not shrink the test rows' share of it.
        """
        seeds = len(self.by_seed)
        within = statistics.fmean(_variance(series[1:]) for series in self.by_seed.values())
        between = (self.spread or 0) ** 2 / seeds
        # Welch and Satterthwaite: a spread from few seeds is itself uncertain.
        freedom = (seeds - 1) * (1 + within / between) ** 2 if between > 1e-30 else math.inf
        return _t(freedom) * math.sqrt(within + between)


def average(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The mean and margin over independent datasets, from those on each."""
    means, margins = zip(*parts, strict=True)
    return statistics.fmean(means), math.hypot(*margins) / len(parts)


def _variance(draws: Sequence[float]) -> float:
    if len(draws) < 2:
        return 0.0
    mean = statistics.fmean(draws)
    return math.fsum((draw - mean) ** 2 for draw in draws) / (len(draws) - 1)


def _t(freedom: float) -> float:
    # From 5 on, this expansion is within 0.01.
    return _T[int(freedom) - 1] if freedom < 5 else 1.96 + 2.372 / freedom + 3.3 / freedom**2
