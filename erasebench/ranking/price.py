"""Compare the metrics of the price before and after erasure, for an audit or for a run.

The *price* is what an erasure costs in the user's own terms. Each of its metrics gives one line, or
one for each attribute of the concept, or one for each attribute and task label. The vectors before
and after erasure are scored on the same resamples of the test rows, so their changes are paired.
"""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from erasebench.planning.components import Component
from erasebench.planning.price_plan import PriceMetrics
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.price import Figure, PriceLine, Topic
from erasebench.results.result import BY_ATTRIBUTE, BY_LABEL, CLASSES, Detail, Outcome

# A smaller growth of a gap gets no warning. Retraining a model alone can move a gap nearly so far.
_LEAST_GROWTH = 0.02

#: A function from a metric's label to its outcomes on one set of vectors, by seed.
Outcomes = Callable[[str], Mapping[int, Outcome]]
# The value of one line on one set of vectors, by seed.
_Values = Mapping[int, Outcome | Detail]


class _Subject(NamedTuple):
    """What one line of a metric is measured for. Either name may be empty."""

    attribute: str = ""
    label: str = ""


def of_one_seed(by_label: Mapping[str, Outcome]) -> Outcomes:
    """Return an audit's outcomes as those of one seed, whose number does not matter."""
    return lambda label: {0: by_label[label]} if label in by_label else {}


def price_lines(
    metrics: PriceMetrics, concept: str, before: Outcomes, after: Outcomes
) -> list[PriceLine]:
    """Return the lines of all metrics that have a value before or after erasure.

    `concept` is the concept's name, which a line gets if the concept has no attributes.
    """
    topics: dict[Topic, Sequence[Component]] = {
        "task": metrics.task,
        "fairness": metrics.gaps,
        "search": metrics.search,
    }
    lines = []
    for topic, of_topic in topics.items():
        for metric in of_topic:
            old = _values_by_subject(before(metric.label), concept)
            new = _values_by_subject(after(metric.label), concept)
            lines += [
                _line(topic, metric, subject, old.get(subject, {}), new.get(subject, {}))
                for subject in old | new
            ]
    return lines


def price_notes(metrics: PriceMetrics, *sides: Outcomes) -> list[str]:
    """Return the metrics' sentences on what they left out or could not measure, once each."""
    notes: list[str] = []
    for label in metrics.labels:
        for outcomes in sides:
            for outcome in outcomes(label).values():
                notes += [outcome.reason] if outcome.undefined else outcome.notes
    return list(dict.fromkeys(notes))


def growth_warnings(lines: Sequence[PriceLine], eraser: str = "") -> list[str]:
    """Return a warning for each gap that the erasure has clearly widened. It names any `eraser`."""
    erasure = f"Erasure by {eraser}" if eraser else "Erasure"
    warnings = []
    for line in lines:
        if not (line.has_grown and line.before and line.after):
            continue
        subject = f"the {line.heading.lower()}"
        if line.attribute:
            subject += f" of {line.attribute}"
        if line.label:
            subject += f" for {line.label}"
        shown = line.number_format
        warning = (
            f"{erasure} widens {subject} from {line.before.value:{shown}} to "
            f"{line.after.value:{shown}}."
        )
        rates = line.after.by_group
        if rates:
            highest = max(rates, key=rates.__getitem__)
            lowest = min(rates, key=rates.__getitem__)
            warning += (
                f" The retrained model now gives {rates[highest]:{shown}} in the group {highest}, "
                f"and {rates[lowest]:{shown}} in {lowest}."
            )
        warnings.append(warning)
    return warnings


def _values_by_subject(by_seed: Mapping[int, Outcome], concept: str) -> dict[_Subject, _Values]:
    """Split a metric's outcomes into its lines, and keep the lines that every seed has."""
    values: dict[_Subject, dict[int, Outcome | Detail]] = {}
    for seed, outcome in by_seed.items():
        for subject, value in _split_into_lines(outcome, concept).items():
            values.setdefault(subject, {})[seed] = value
    return {subject: seeds for subject, seeds in values.items() if len(seeds) == len(by_seed)}


def _split_into_lines(outcome: Outcome, concept: str) -> dict[_Subject, Outcome | Detail]:
    """Return the finest values that one outcome holds: by label, by attribute, or just its own."""
    if outcome.status != "ok":
        return {}
    if BY_ATTRIBUTE not in outcome.details:
        return {_Subject(): outcome}
    lines: dict[_Subject, Outcome | Detail] = {}
    for attribute, detail in outcome.details[BY_ATTRIBUTE].items():
        for label, value in detail.details.get(BY_LABEL, {"": detail}).items():
            lines[_Subject(attribute or concept, label)] = value
    return lines


def _line(
    topic: Topic, metric: Component, subject: _Subject, before: _Values, after: _Values
) -> PriceLine:
    """Return one line from its values, of which one side may be empty."""
    is_gap = topic == "fairness"
    return PriceLine(
        topic=topic,
        metric=metric.label,
        heading=metric.cls.heading or metric.label,
        number_format=metric.cls.number_format,
        attribute=subject.attribute,
        label=subject.label,
        before=_figure(before, metric.cls.value_range, is_gap=is_gap),
        after=_figure(after, metric.cls.value_range, is_gap=is_gap),
        chance=None if is_gap else _mean_floor(after or before),
        has_grown=is_gap and _has_grown(before, after),
    )


def _figure(values: _Values, value_range: tuple[float, float], *, is_gap: bool) -> Figure | None:
    """Return the mean over the seeds with its interval, or None if there are no values."""
    if not values:
        return None
    sampled = Sampled.of(values)
    interval = None
    if all(value.draws for value in values.values()):
        margin = sampled.margin
        if is_gap:  # Luck can add as much to a gap as it can make out of none.
            margin = max(margin, _mean_floor(values) or 0)
        least, most = value_range
        interval = (max(sampled.mean - margin, least), min(sampled.mean + margin, most))

    rates: dict[str, list[float]] = {}
    for value in values.values():
        for group, rate in value.details.get(CLASSES, {}).items():
            rates.setdefault(group, []).append(rate.value)
    by_group = {group: statistics.fmean(by_seed) for group, by_seed in rates.items()}
    return Figure(value=sampled.mean, interval=interval, by_group=by_group)


def _mean_floor(values: _Values) -> float | None:
    """Return the mean over the seeds of what chance gives, if the metric tells that."""
    floors = [value.floor for value in values.values() if value.floor is not None]
    return statistics.fmean(floors) if floors else None


def _has_grown(before: _Values, after: _Values) -> bool:
    """Return whether a gap is beyond luck after erasure, and clearly larger than it was before."""
    if not (before and after):
        return False
    gap = Sampled.of(after)
    growth = gap.lead_over(Sampled.of(before))
    if growth is None or gap.mean <= (_mean_floor(after) or 0):
        return False
    return growth.mean > max(growth.margin, _LEAST_GROWTH)
