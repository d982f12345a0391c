"""Means over seeds, with 95% intervals from the stored bootstrap samples.

A metric stores its value on the test rows, and its `draws`: its values on bootstrap resamples of
those rows. All methods on a dataset and seed share the resamples, so two methods can be compared
resample by resample.
"""

import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from erasebench.results.result import Detail, Outcome

# The 97.5% points of Student's t, for 1 to 4 degrees of freedom.
_T_QUANTILES = (12.706, 4.303, 3.182, 2.776)
# A variance between seeds that is below this is rounding error.
_NEGLIGIBLE_VARIANCE = 1e-30
#: Scores that are this close tie, however narrow the interval of their difference is.
TIE = 0.005


class Interval(NamedTuple):
    """A mean, and half the width of its 95% interval."""

    mean: float
    margin: float


@dataclass(frozen=True)
class Sampled:
    """A quantity that was measured on several seeds, and on resamples of the test rows."""

    #: For each seed: the value on the test rows, followed by the value on each resample.
    by_seed: Mapping[int, Sequence[float]]

    @classmethod
    def of(cls, scores: Mapping[int, Outcome | Detail]) -> Self:
        """Collect a metric's outcomes by seed, leaving out the seeds that have no value."""
        by_seed = {}
        for seed, score in scores.items():
            if score.value is not None:
                draws = score.draws.values(score.value) if score.draws else ()
                by_seed[seed] = [score.value, *draws]
        return cls(by_seed)

    @classmethod
    def paired(cls, combine: Callable[..., float], *quantities: Self) -> Self:
        """Combine quantities resample by resample with a function, on the seeds that all have."""
        seeds = sorted(set.intersection(*(set(quantity.by_seed) for quantity in quantities)))
        by_seed = {}
        for seed in seeds:
            samples = [quantity.by_seed[seed] for quantity in quantities]
            longest = max(map(len, samples))
            # A metric without draws is taken as exact, so its one value is repeated.
            samples = [list(values) * longest if len(values) == 1 else values for values in samples]
            by_seed[seed] = list(map(combine, *samples))
        return cls(by_seed)

    @property
    def values(self) -> dict[int, float]:
        """The value on the test rows, by seed."""
        return {seed: sample[0] for seed, sample in self.by_seed.items()}

    @property
    def mean(self) -> float:
        """The mean over the seeds."""
        return statistics.fmean(self.values.values())

    @property
    def spread(self) -> float | None:
        """The standard deviation over the seeds, or None if there is only one."""
        values = list(self.values.values())
        return math.sqrt(_variance(values)) if len(values) > 1 else None

    @property
    def margin(self) -> float:
        """Half the width of the mean's 95% interval.

        It covers both the variance between seeds and the variance from sampling the test rows. All
        seeds use the same data, so more seeds do not shrink the second variance.
        """
        variances = [math.hypot(*deviations) ** 2 for deviations in self._deviations.values()]
        return _margin(list(self.values.values()), variances)

    def lead_over(self, other: Self) -> Interval | None:
        """Return the paired difference of this minus the other, or None if they share no seed."""
        seeds = self.by_seed.keys() & other.by_seed.keys()
        if not seeds:
            return None
        leads = [self.by_seed[seed][0] - other.by_seed[seed][0] for seed in seeds]
        pairs = [(self._deviations[seed], other._deviations[seed]) for seed in seeds]
        # The quick way below needs equally many resamples on both sides, or none on one side.
        if any(ours and theirs and len(ours) != len(theirs) for ours, theirs in pairs):
            difference = self.paired(operator.sub, self, other)
            return Interval(difference.mean, difference.margin)
        # The distance between two vectors of scaled deviations is the standard deviation of the
        # paired difference. A table has thousands of pairs, and `dist` runs at the speed of C.
        spreads = [
            math.dist(ours, theirs) if ours and theirs else math.hypot(*ours, *theirs)
            for ours, theirs in pairs
        ]
        return Interval(statistics.fmean(leads), _margin(leads, [spread**2 for spread in spreads]))

    @cached_property
    def _deviations(self) -> dict[int, tuple[float, ...]]:
        """The scaled deviations of each seed's draws."""
        return {seed: _scaled_deviations(sample[1:]) for seed, sample in self.by_seed.items()}


def is_clear_lead(lead: float, margin: float) -> bool:
    """Return whether a paired difference is beyond its 95% margin, and large enough to matter."""
    return lead > max(margin, TIE)


def _margin(values: Sequence[float], variances: Sequence[float]) -> float:
    """Return half the width of the 95% interval of a mean over seeds.

    `values` holds each seed's value, and `variances` the variance of each seed's bootstrap samples.
    """
    within = statistics.fmean(variances)
    between = _variance(values) / len(values)
    if between > _NEGLIGIBLE_VARIANCE:
        # Welch and Satterthwaite: a spread from few seeds is itself uncertain.
        degrees_of_freedom = (len(values) - 1) * (1 + within / between) ** 2
    else:
        degrees_of_freedom = math.inf
    return _t_quantile(degrees_of_freedom) * math.sqrt(within + between)


def _variance(values: Sequence[float]) -> float:
    """Return the sample variance, or 0 for fewer than two values."""
    return math.hypot(*_scaled_deviations(values)) ** 2


def _scaled_deviations(values: Sequence[float]) -> tuple[float, ...]:
    """Return the deviations from the mean, scaled so that their squares sum to the variance."""
    if len(values) < 2:
        return ()
    mean = statistics.fmean(values)
    scale = (len(values) - 1) ** -0.5
    return tuple([(value - mean) * scale for value in values])


def _t_quantile(degrees_of_freedom: float) -> float:
    """Return the 97.5% point of Student's t distribution."""
    if degrees_of_freedom < 5:
        return _T_QUANTILES[int(degrees_of_freedom) - 1]
    # From 5 degrees of freedom on, this series around the normal quantile is accurate to 0.01.
    return 1.96 + 2.372 / degrees_of_freedom + 3.3 / degrees_of_freedom**2
