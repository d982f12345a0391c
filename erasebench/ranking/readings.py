"""Turn a stored leakage and its details into the readings that a limit applies to.

A stored leakage has an overall value, and *details*: further values by their kind and then by
name, as in `details["class"]["female"]`. If the concept has several attributes, the detail of each
attribute has details of its own. A `Reading` is any one of these values, with what it measures.
"""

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

_SCOPE_OF_DETAIL_KIND: dict[str, Scope] = {
    ATTRIBUTES: "attribute",
    COMBINATION: "combination",
    CLASSES: "class",
    SUBGROUPS: "subgroup",
    RANGES: "range",
}


def reading_of(outcome: Outcome, scope: Scope = "whole", name: str = "") -> Reading:
    """Return a metric's overall value as a reading, with a margin from its bootstrap samples."""
    margin = None
    if outcome.draws:
        outcomes_by_seed = {0: outcome}  # With one seed, its number does not matter.
        margin = Sampled.of(outcomes_by_seed).margin
    return Reading(scope=scope, name=name, value=outcome.value, margin=margin, floor=outcome.floor)


def readings_in(details: Details, attribute: str = "") -> Iterator[Reading]:
    """Yield a reading for each attribute, combination, class, subgroup and range in the details.

    The parts of each attribute are included. `attribute` names the attribute that `details` belong
    to, and is empty for the whole concept.
    """
    for kind, scope in _SCOPE_OF_DETAIL_KIND.items():
        for name, detail in details.get(kind, {}).items():
            yield Reading(
                scope=scope,
                name=name,
                attribute=attribute,
                value=detail.value,
                margin=detail.margin,
                floor=detail.floor,
            )
            if kind == ATTRIBUTES:
                yield from readings_in(detail.details, attribute=name)


def sureness_in(details: Details, attribute: str = "") -> Iterator[Sureness]:
    """Yield the attackers' accuracy on their surest rows, for the concept and each attribute.

    The surest rows are the tenth of the test rows on which an attacker is most confident.
    """
    accuracies = details.get(SUREST)
    if accuracies:
        yield Sureness(
            attribute=attribute,
            accuracy=accuracies["all"].value,
            surest_accuracy=accuracies["surest"].value,
            margin=accuracies["surest"].margin or 0,
            chance=accuracies["chance"].value,
            floor=accuracies["surest"].floor or 0,
        )
    for name, detail in details.get(ATTRIBUTES, {}).items():
        yield from sureness_in(detail.details, attribute=name)


def deciding_reading(readings: Iterable[Reading]) -> Reading | None:
    """Return the highest reading that counts against a limit, or None if none counts."""
    counted = [reading for reading in readings if _counts_against_limit(reading)]
    # In a tie a part wins over the whole concept, since its name says where the leakage is.
    return max(
        counted, key=lambda reading: (reading.leakage, reading.scope != "whole"), default=None
    )


def deciding_leakage(leakage: float, details: Details) -> float:
    """Return the number that a limit is compared with: a leakage, or its worst part if higher."""
    worst_part = deciding_reading(readings_in(details))
    if worst_part is None:
        return leakage
    return max(leakage, worst_part.leakage)


def _counts_against_limit(reading: Reading) -> bool:
    """Return whether a limit is compared with this reading.

    The highest of many classes, subgroups, ranges or columns is partly luck. So the reading of such
    a part counts only if luck cannot explain it.
    """
    if reading.scope in ("whole", "attribute", "combination"):
        return True
    if reading.scope == "column":
        return reading.is_clear
    return reading.is_beyond_luck
