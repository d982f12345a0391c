"""Predict from one audit whether a second one, on other test rows, will meet a limit.

A search takes the setting that only just meets the limit, so on new rows it would fail half of the
time. It therefore asks for room. Each figure that the gate checks has a *level*, which is what was
measured, and an *allowance* for luck. A figure's *reach* is their sum. The allowance has two parts:
the margin that the gate will add, and the room for the second audit to differ from the first.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from erasebench.ranking.gate import must_be_shown_safe
from erasebench.ranking.proof import is_covered
from erasebench.results.audit import Audit

# The room is so many standard deviations of the difference between two audits.
_DEVIATIONS_IN_ROOM = 1.3


class _Figure(NamedTuple):
    """A leakage or a bound, and its allowance for luck, which shrinks with the root of the rows."""

    level: float
    margin: float
    room: float = 0.0

    @property
    def allowance(self) -> float:
        """The gate's margin and the room together."""
        return self.margin + self.room

    def chance_within(self, limit: float) -> float:
        """Return the probability that the second audit shows this figure to be within a limit."""
        spare = limit - self.level - self.margin
        if not self.room:
            return float(spare >= 0)
        return NormalDist().cdf(_DEVIATIONS_IN_ROOM * spare / self.room)


@dataclass(frozen=True)
class Outlook:
    """How high the figures of a second audit may come, against a limit."""

    figures: tuple[_Figure, ...]
    limit: float
    #: The first audit's main figure, in words.
    headline: str

    @property
    def reach(self) -> float:
        """The limit that the second audit should meet about nine times in ten."""
        return max(figure.level + figure.allowance for figure in self.figures)

    @property
    def is_within_limit(self) -> bool:
        """Whether the second audit should pass."""
        return self.reach <= self.limit

    @property
    def chance(self) -> float:
        """About how likely the second audit is to pass, by its least safe figure."""
        return min(figure.chance_within(self.limit) for figure in self.figures)

    @property
    def reach_without_leakage(self) -> float:
        """The reach of an eraser that leaks nothing at all, which luck alone decides."""
        return max(figure.allowance for figure in self.figures)

    @property
    def growth_needed(self) -> float | None:
        """How many times as many rows bring the reach down to the limit. None if no number does."""
        if any(figure.level >= self.limit for figure in self.figures):
            return None
        return max((figure.allowance / (self.limit - figure.level)) ** 2 for figure in self.figures)


def outlook_of(audit: Audit, limit: float, growth: float, *, prove: bool) -> Outlook:
    """Return the outlook for a second audit, which has `growth` times as many test rows."""
    shrinkage = 1 / math.sqrt(growth)
    # With equally many rows, the room is one margin. That is 1.4 standard deviations of the two
    # audits' difference, and about 1.3 since the eraser is also fitted anew.
    room = math.sqrt((1 + shrinkage**2) / 2)

    figures = []
    for reading in audit.readings:
        if must_be_shown_safe(reading) and not (prove and is_covered(audit, reading)):
            margin = reading.margin or 0
            figures.append(_Figure(reading.leakage, margin * shrinkage, margin * room))
            figures.append(_Figure(0, (reading.floor or 0) * shrinkage))
    if prove:
        figures += [
            _Figure(bound.counted, bound.slack * shrinkage, bound.slack * room)
            for bound in audit.bounds
        ]
    # If nothing could be measured, nothing is ruled out.
    return Outlook(tuple(figures) or (_Figure(1, 0),), limit, _headline(audit, prove=prove))


def _headline(audit: Audit, *, prove: bool) -> str:
    """Return the audit's bound or its leakage, with its worst class if that is higher."""
    if prove:
        return f"bound {audit.bound}" if audit.bound else "no bound"
    if audit.whole is None:
        return "leakage unknown"
    headline = f"leakage {audit.whole.leakage:.3f}"
    parts = [reading.leakage for reading in audit.readings if must_be_shown_safe(reading)]
    if max(parts) > audit.whole.leakage:
        headline += f" ({max(parts):.3f} in its worst part)"
    return headline
