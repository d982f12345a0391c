"""From a stored leakage and its details to the readings that a limit applies to."""

from collections.abc import Iterable, Iterator, Mapping

from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import Reading, Scope, Sureness
from erasebench.results.result import (
    ATTRIBUTES,
    CLASSES,
    COMBINATION,
    RANGES,
    SUBGROUPS,
    SUREST,
    Detail,
    Outcome,
)

Details = Mapping[str, Mapping[str, Detail]]
_SCOPES: dict[str, Scope] = {
    ATTRIBUTES: "attribute",
    COMBINATION: "combination",
    CLASSES: "class",
    SUBGROUPS: "subgroup",
    RANGES: "range",
}


def reading_of(outcome: Outcome, scope: Scope = "whole", name: str = "") -> Reading:
    margin = Sampled.of({0: outcome}).margin if outcome.draws else None
    return Reading(scope=scope, name=name, value=outcome.value, margin=margin, floor=outcome.floor)


def readings_in(details: Details, attribute: str = "") -> Iterator[Reading]:
    """Yield a reading for each part of a leakage, and for each part of each named attribute."""
    for kind, scope in _SCOPES.items():
        for name, detail in details.get(kind, {}).items():
            figures = detail.model_dump(include={"value", "margin", "floor"})
            yield Reading(scope=scope, name=name, attribute=attribute, **figures)
            if kind == ATTRIBUTES:
                yield from readings_in(detail.details, name)


def sureness_in(details: Details, attribute: str = "") -> Iterator[Sureness]:
    if found := details.get(SUREST):
        yield Sureness(
            attribute=attribute,
            accuracy=found["all"].value,
            surest_accuracy=found["surest"].value,
            margin=found["surest"].margin or 0,
            chance=found["chance"].value,
            floor=found["surest"].floor or 0,
        )
    for name, detail in details.get(ATTRIBUTES, {}).items():
        yield from sureness_in(detail.details, name)


def deciding(readings: Iterable[Reading]) -> Reading | None:
    """Return the reading that a limit is compared with: the highest of those that count.

    The figure of a part is the best of many, so it counts only if luck cannot explain it.
    """

    def counts(reading: Reading) -> bool:
        if reading.scope == "column":
            return reading.is_clear
        return reading.scope in ("whole", "attribute", "combination") or reading.is_beyond_luck

    # Where the whole only repeats an attribute, the attribute says more.
    counted = filter(counts, readings)
    return max(counted, key=lambda each: (each.leakage, each.scope != "whole"), default=None)


def deciding_leakage(leakage: float, details: Details) -> float:
    """Return what a limit is compared with, for a leakage with these details."""
    part = deciding(readings_in(details))
    return max(leakage, part.leakage) if part else leakage
