"""Turn the outcomes of an audit's metrics into an `Audit`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from erasebench.contracts.concept import Concept
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.protocol.split import Split
from erasebench.ranking import standings
from erasebench.ranking.gate import warnings_for
from erasebench.ranking.readings import reading_of, readings_in, sureness_in
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import Audit, Reading, Scope
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import CURVE, SIDES, Outcome, Ranking
from erasebench.text.wording import listed

_CHANCE_RETENTION = 0.03
_CLEAR_RISE = 0.01
_RETENTION_AT_CHANCE = (
    "Retention is at chance: nothing of the input is left, or the erased rows are in another "
    "order. Give them in the input's order, or with its column of ids."
)
_LEAKAGE_ROSE = (
    "Leakage is higher than before erasure, which cannot add the concept. Either the eraser made "
    "it easier to read, or it was fitted on these test rows. Audit rows that it never saw."
)


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What an audit's metrics gave. Outcomes go by the metric's label."""

    ranking: Ranking
    after: Mapping[str, Outcome]
    #: Empty if nothing was erased.
    before: Mapping[str, Outcome] = field(default_factory=dict)
    task_metric: str | None = None
    recall_at_10: float | None = None
    #: Of the columns that stand beside the vectors.
    column_readings: Sequence[Reading] = ()
    withheld_columns: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()


def assembled(stages: EraserStages, measured: Measured) -> Audit:
    concept, split, ranking = stages.loaded.concept, stages.split, measured.ranking
    retention = measured.after.get(ranking.retention)
    doubts = [*measured.doubts]
    if retention and _is_at_chance(retention):
        doubts.append(_RETENTION_AT_CHANCE)
    audit = Audit(
        concept=str(stages.cell.concept),
        kind=concept.kind,
        classes=tuple(map(str, concept.classes)),
        rows=(len(split.train), len(split.validation), len(split.test)),
        labelled_rows=_labelled_rows(concept, split),
        protocol=PROTOCOL,
        seed=stages.cell.seed,
        withheld_columns=tuple(measured.withheld_columns),
        notes=tuple(measured.notes),
        doubts=tuple(doubts),
        **_leakage_fields(concept, measured),
        **_cost_fields(measured),
        **_score_fields(measured),
    )
    original = measured.before.get(ranking.leakage)
    if original and not reading_of(original).is_beyond_luck:
        audit = audit.with_notes("Before erasure, too, leakage was within the noise floor.")
    if audit.withheld_columns:
        audit = audit.with_notes(_withheld(audit))
    return audit.with_warnings(*_harm(measured), *warnings_for(audit), *_rise(audit))


def _withheld(audit: Audit) -> str:
    leakages = {column.name: f" ({column.leakage:.2f})" for column in audit.leaking_columns}
    names = [name + leakages.get(name, "") for name in audit.withheld_columns]
    return (
        "`apply` leaves out these columns, which alone or together would give the concept away: "
        f"{listed(names, 40)}. --keep COL keeps one."
    )


def _labelled_rows(concept: Concept, split: Split) -> int:
    """Return the most rows that the attackers of the concept, or of an attribute, had."""
    rows = np.concatenate([split.train, split.validation, split.spare, split.partial])
    return max(int(each.known[rows].sum()) for each in (concept, *concept.attributes.values()))


def _leakage_fields(concept: Concept, measured: Measured) -> dict[str, Any]:
    leakage = measured.after.get(measured.ranking.leakage)
    if leakage is None:
        return {}
    readings = [reading_of(leakage), *readings_in(leakage.details)]
    readings += _unmeasured(concept, measured.subgroups, readings)
    return {
        "readings": (*readings, *measured.column_readings),
        "sureness": tuple(sureness_in(leakage.details)),
        "attacker": leakage.source,
        "leakage_parts": leakage.parts,
        "leakage_by_rows": {n: point.value for n, point in leakage.details.get(CURVE, {}).items()},
        "original_leakage": _value(measured.before, measured.ranking.leakage),
    }


def _unmeasured(
    concept: Concept, subgroups: Sequence[str], readings: Sequence[Reading]
) -> list[Reading]:
    """Return a reading without a value for each part of the concept that got none."""
    found = {(each.scope, each.name, each.attribute) for each in readings}
    # A suite's own measure of leakage may know no classes.
    has_classes = {each.attribute for each in readings if each.scope == "class"}

    def expected() -> Iterator[tuple[Scope, str, str]]:
        yield from (("attribute", name, "") for name in concept.attributes)
        for attribute, labels in {"": concept, **concept.attributes}.items():
            yield from (("subgroup", name, attribute) for name in subgroups)
            if attribute in has_classes:
                for code in np.unique(labels.values[labels.known]):
                    yield "class", str(labels.classes[code]), attribute

    return [
        Reading(scope=scope, name=name, attribute=attribute, value=None)
        for scope, name, attribute in expected()
        if (scope, name, attribute) not in found
    ]


def _cost_fields(measured: Measured) -> dict[str, Any]:
    ranking = measured.ranking
    fields: dict[str, Any] = {
        "recall_at_10": measured.recall_at_10,
        "task_score": _value(measured.after, measured.task_metric),
        "original_task_score": _value(measured.before, measured.task_metric),
        "measures": {
            label: outcome.value
            for label, outcome in measured.after.items()
            if label not in (ranking.leakage, ranking.retention)
        },
    }
    if retention := measured.after.get(ranking.retention):
        fields["retention"] = retention.value
        fields["retention_interval"] = reading_of(retention).interval
        for side, detail in retention.details.get(SIDES, {}).items():
            fields[f"retention_{side}"] = detail.value
    return fields


def _score_fields(measured: Measured) -> dict[str, Any]:
    ranking, before = measured.ranking, measured.before
    if ranking.product:
        was, now = _product(ranking, before), _product(ranking, measured.after)
        return {
            "score_factors": ranking.product,
            "score": now.mean if now else None,
            "original_score": was.mean if was else None,
            "original_measures": {e: before[e].value for e in ranking.product if e in before},
        }
    leakage = _value(measured.after, ranking.leakage)
    retention = _value(measured.after, ranking.retention)
    original = reading_of(before[ranking.leakage]) if ranking.leakage in before else None
    if leakage is None or retention is None or not (original and original.is_beyond_luck):
        return {}
    return {"score": standings.score(leakage, original.leakage, retention)}


def _value(outcomes: Mapping[str, Outcome], label: str | None) -> float | None:
    return outcomes[label].value if label and label in outcomes else None


def _product(ranking: Ranking, outcomes: Mapping[str, Outcome]) -> Sampled | None:
    if not ranking.product or not outcomes.keys() >= {*ranking.product}:
        return None
    factors = (Sampled.of({0: outcomes[label]}) for label in ranking.product)
    return Sampled.paired(standings.product, *factors)


def _harm(measured: Measured) -> list[str]:
    was, now = (_product(measured.ranking, each) for each in (measured.before, measured.after))
    if not (was and now):
        return []
    loss, margin = was.lead_over(now) or (0, 0)
    if loss <= margin:
        return []
    return [
        f"The erasure does harm: the score falls from {was.mean:.2f} to {now.mean:.2f}. Keep the "
        "vectors as they were, or see what `erasebench run --data` recommends."
    ]


def _is_at_chance(retention: Outcome) -> bool:
    """Mirroring a class ruins retention across classes but leaves rows matched, so both count."""
    kept = reading_of(retention)
    sides = [side.value for side in retention.details.get(SIDES, {}).values()]
    return max([kept.leakage, *sides]) < max(_CHANCE_RETENTION, 1.5 * (kept.margin or 0))


def _rise(audit: Audit) -> list[str]:
    interval = audit.whole.interval if audit.whole else None
    if interval is None or audit.original_leakage is None:
        return []
    return [_LEAKAGE_ROSE] if interval[0] > audit.original_leakage + _CLEAR_RISE else []
