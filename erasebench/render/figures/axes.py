"""The axes of a plot: their ranges, their ticks, and where a value lies on them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

# A linear axis has at most so many steps between its ticks.
_MOST_STEPS = 6
# An axis of counts runs on beyond the last, by this share of its length.
_ROOM_FOR_LABELS = 0.45


@dataclass(frozen=True)
class Axis:
    """One direction of a plot."""

    title: str
    low: float
    high: float
    #: The text at each value that has one.
    ticks: Mapping[float, str]
    is_logarithmic: bool = False
    higher_is_better: bool = False

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1. Beyond an end, it is at it."""
        value = min(max(value, self.low), self.high)
        if self.is_logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def linear_axis(title: str, values: Collection[float], *, in_percent: bool = False) -> Axis:
    """Return an axis that holds all these values, with ticks at round numbers."""
    low = min(values)
    high = max(values)
    if math.isclose(low, high):
        room = abs(low) / 10 or 1
        low -= room
        high += room
    step = _round_step((high - low) / _MOST_STEPS)
    # Rounding keeps the tick at an end that is a multiple of the step, such as 0.3 of 0.1.
    multiples = range(math.ceil(round(low / step, 6)), math.floor(round(high / step, 6)) + 1)
    ticks = {
        multiple * step: f"{100 * multiple * step:g}%" if in_percent else f"{multiple * step:g}"
        for multiple in multiples
    }
    return Axis(title, low, high, ticks)


def count_axis(title: str, counts: Collection[int]) -> Axis:
    """Return a logarithmic axis with a tick at each of two or more counts."""
    ticks: dict[float, str] = {count: f"{count:,}" for count in sorted(counts)}
    # The lines' labels stand after their ends.
    high = max(counts) * (max(counts) / min(counts)) ** _ROOM_FOR_LABELS
    return Axis(title, min(counts), high, ticks, is_logarithmic=True)


def _round_step(least: float) -> float:
    """Return the smallest number from `least` up that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)
