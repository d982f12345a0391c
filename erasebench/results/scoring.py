"""The rules by which a suite turns an eraser's metrics into one score between 0 and 1.

A suite that hides a concept scores the share of leakage removed, times retention. Any other suite
names some metrics, and scores their product. Code that ranks, draws or words a score asks the
rule, and never tests which of the two it is.

A *suite* lists the datasets, erasers and metrics that run together. Its *control* is the point of
reference, usually the untouched vectors. *Retention* is how well rows keep their neighbours.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Performance:
    """One method's score, and the value of each of the score's factors by its label."""

    score: float
    factors: Mapping[str, float]


class ScoringRule(ABC):
    """How a score is computed from metrics, what follows from that, and how to say it."""

    #: Whether doing nothing can win. If so, the control gets a rank, and an eraser can do harm.
    control_competes: ClassVar[bool]
    #: Whether the goal is that nobody can read the concept. If so, a leakage budget applies, and
    #: an eraser that must be told each row's concept is never recommended.
    hides_concept: ClassVar[bool]
    #: A definition of the score's terms for a newcomer. Empty if the rule does not know them.
    terms: ClassVar[str]
    #: Why no eraser is recommended, if none beats the control.
    no_gain_reason: ClassVar[str]

    @property
    @abstractmethod
    def factors(self) -> tuple[str, ...]:
        """The labels of the eraser's metrics that make up its score. They are a plot's axes."""

    @property
    @abstractmethod
    def control_factors(self) -> tuple[str, ...]:
        """The labels of the control's metrics that an eraser's score is relative to."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The words that follow "Ranking by" in a title."""

    @property
    @abstractmethod
    def formula(self) -> str:
        """The score in words, as in "match x mixing"."""

    @property
    def exact_formula(self) -> str:
        """The score as a table's legend defines it."""
        return self.formula

    @abstractmethod
    def score(self, *values: float) -> float:
        """Return the score, from a value for each of `factors` and then of `control_factors`."""

    @abstractmethod
    def prefers_higher(self, factor: str) -> bool:
        """Return whether a higher value of this factor gives a higher score."""

    @abstractmethod
    def describe_gain(self, before: Performance, after: Performance) -> str:
        """Say what an eraser achieves. `before` is the control's, and `after` the eraser's."""


@dataclass(frozen=True)
class LeakageAndRetention(ScoringRule):
    """The score of the audit: the share of the control's leakage removed, times retention."""

    #: The labels of the two metrics.
    leakage: str
    retention: str

    control_competes = False
    hides_concept = True
    terms = (
        "Leakage is how much of the concept attackers still read, and is no proof of erasure. "
        "Retention is how well neighbours survive."
    )
    no_gain_reason = "no eraser measurably lowers leakage and keeps something of the rest"

    @property
    def factors(self) -> tuple[str, ...]:
        """The labels of leakage and of retention."""
        return self.leakage, self.retention

    @property
    def control_factors(self) -> tuple[str, ...]:
        """The label of leakage, since the share removed is a share of the control's."""
        return (self.leakage,)

    @property
    def name(self) -> str:
        """The words "the audit"."""
        return "the audit"

    @property
    def formula(self) -> str:
        """The score in words."""
        return "share of leakage removed x retention"

    @property
    def exact_formula(self) -> str:
        """The score, with the share removed written out."""
        return "(1 - leakage / the control's leakage) x retention"

    def score(self, *values: float) -> float:
        """Return the score, from leakage, retention and the control's leakage."""
        leakage, retention, control_leakage = values
        removed = 1 - leakage / control_leakage if control_leakage > 0 else 0.0
        # Both factors are clipped to [0, 1]. Calling min and max for that would take most of a
        # leaderboard's time, since this runs for every bootstrap draw.
        if removed <= 0 or retention <= 0:
            return 0.0
        return (removed if removed < 1 else 1.0) * (retention if retention < 1 else 1.0)

    def prefers_higher(self, factor: str) -> bool:
        """Return False for leakage, and True for retention."""
        return factor != self.leakage

    def describe_gain(self, before: Performance, after: Performance) -> str:
        """Return the leakage after and before erasure, and the retention, in words."""
        return (
            f"No attacker found more leakage than {after.factors[self.leakage]:.2f}, from "
            f"{before.factors[self.leakage]:.2f} before. Retention is "
            f"{after.factors[self.retention]:.2f}."
        )


@dataclass(frozen=True)
class MetricProduct(ScoringRule):
    """A suite's own score: the product of some metrics, each clipped to [0, 1]."""

    #: The metrics' labels. Higher is better for each.
    metrics: tuple[str, ...]

    control_competes = True
    hides_concept = False
    terms = ""
    no_gain_reason = "no eraser measurably beats doing nothing. Keep the vectors as they are"

    @property
    def factors(self) -> tuple[str, ...]:
        """The labels of the metrics that are multiplied."""
        return self.metrics

    @property
    def control_factors(self) -> tuple[str, ...]:
        """No labels, since the product does not involve the control."""
        return ()

    @property
    def name(self) -> str:
        """The formula, which is the only name that such a score has."""
        return self.formula

    @property
    def formula(self) -> str:
        """The metrics' labels, joined by "x"."""
        return " x ".join(self.metrics)

    def score(self, *values: float) -> float:
        """Return the product of the values, each clipped to [0, 1]."""
        return math.prod(min(max(value, 0.0), 1.0) for value in values)

    def prefers_higher(self, factor: str) -> bool:
        """Return True, since a suite may multiply only metrics for which higher is better."""
        return True

    def describe_gain(self, before: Performance, after: Performance) -> str:
        """Return how the score and each factor change, in words."""
        changes = ", and ".join(
            f"{label} from {before.factors[label]:.2f} to {after.factors[label]:.2f}"
            for label in self.metrics
        )
        return f"It takes the score from {before.score:.2f} to {after.score:.2f}: {changes}."
