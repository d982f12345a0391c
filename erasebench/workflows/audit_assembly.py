"""Turn the outcomes of an audit's metrics into an `Audit`, with its notes and warnings.

An *outcome* is one metric's value, or the reason why it has none. A *reading* is one measured
leakage, of the whole concept or of a part such as one class. The *noise floor* is the leakage that
luck alone can reach. The *factors* are the metrics that the suite's score is made of. An
*attribute* is one of several columns that together are the concept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from erasebench.contracts.concept import Concept
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.planning.price_plan import PriceMetrics
from erasebench.protocol.split import Split
from erasebench.ranking.gate import warnings_for
from erasebench.ranking.price import growth_warnings, of_one_seed, price_lines
from erasebench.ranking.readings import reading_of, readings_in, sureness_in
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import Audit, Reading, Scope
from erasebench.results.bound import Bound
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import ATTRIBUTES, COMBINATION, CURVE, SIDES, Outcome, Ranking
from erasebench.results.scoring import ScoringRule
from erasebench.text.wording import format_list

# Retention is at chance below this value, or below so many times half its interval's width.
_CHANCE_RETENTION = 0.03
_CHANCE_MARGINS = 1.5
# Leakage has risen if its whole interval lies this far above the leakage before erasure.
_CLEAR_RISE = 0.01
_MOST_COLUMNS_NAMED = 40
# For each scope of a part's upper bound, the kind of detail that holds it.
_KINDS_OF_BOUND: dict[Literal["attribute", "combination"], str] = {
    "attribute": ATTRIBUTES,
    "combination": COMBINATION,
}
_RETENTION_AT_CHANCE = (
    "Retention is at chance: nothing of the input is left, or the erased rows are in another "
    "order. Give them in the input's order, or with its column of ids."
)
_NO_NEIGHBOURS_LEFT = (
    "Retention is at chance, so the erased rows are of no use for search, or for any task that the "
    "eraser was not fitted to keep."
)
_LEAKAGE_ROSE = (
    "Leakage is higher than before erasure, which cannot add the concept. Either the eraser made "
    "it easier to read, or it was fitted on these test rows. Audit rows that it never saw."
)


@dataclass(frozen=True, kw_only=True)
class Measured:
    """All that an audit measured."""

    #: The suite's rules, which say which metrics are leakage and retention, and how to score.
    ranking: Ranking
    #: The outcomes on the audited vectors, by the metric's label.
    after: Mapping[str, Outcome]
    #: The outcomes on the untouched vectors. Empty if nothing was erased.
    before: Mapping[str, Outcome] = field(default_factory=dict)
    #: The label of the metric that scores the task.
    task_metric: str | None = None
    #: The metrics that are shown before and after erasure, in the table of the price.
    price: PriceMetrics = field(default_factory=PriceMetrics)
    recall_at_10: float | None = None
    #: The leakage of the file's columns that stand beside the vectors.
    column_readings: Sequence[Reading] = ()
    #: The columns that `apply` leaves out.
    withheld_columns: Sequence[str] = ()
    #: The names of all subgroups, also those in which nothing could be measured.
    subgroups: Sequence[str] = ()
    notes: Sequence[str] = ()
    #: The reasons why no limit on leakage can be said to be met.
    doubts: Sequence[str] = ()
    #: The erased rows are known to be in the input's order, since the audit itself erased them.
    is_in_order: bool = False


def assemble_audit(stages: EraserStages, measured: Measured) -> Audit:
    """Return the audit of some vectors, from what was measured on them.

    `stages` supplies the data, its split and the seed.
    """
    concept = stages.loaded.concept
    split = stages.split
    retention = measured.after.get(measured.ranking.retention)
    doubts = list(measured.doubts)
    keeps_no_neighbours = retention is not None and _is_at_chance(retention)
    if keeps_no_neighbours and not measured.is_in_order:
        doubts.append(_RETENTION_AT_CHANCE)
    concept_name = str(stages.cell.concept)
    price = price_lines(
        measured.price, concept_name, of_one_seed(measured.before), of_one_seed(measured.after)
    )
    audit = Audit(
        concept=concept_name,
        kind=concept.kind,
        classes=tuple(map(str, concept.classes)),
        rows=(len(split.train), len(split.validation), len(split.test)),
        labelled_rows=_labelled_rows(concept, split),
        protocol=PROTOCOL,
        seed=stages.cell.seed,
        bounds=_bounds(concept, measured),
        price=tuple(price),
        withheld_columns=tuple(measured.withheld_columns),
        notes=tuple(measured.notes),
        doubts=tuple(doubts),
        **_leakage_fields(concept, measured),
        **_cost_fields(measured),
        **_score_fields(measured),
    )
    original = measured.before.get(measured.ranking.leakage)
    if original and not reading_of(original).is_beyond_luck:
        audit = audit.with_notes("Before erasure, too, leakage was within the noise floor.")
    if keeps_no_neighbours and measured.is_in_order:
        audit = audit.with_warnings(_NO_NEIGHBOURS_LEFT)
    if audit.withheld_columns:
        audit = audit.with_notes(_withheld_columns_note(audit))
    return audit.with_warnings(
        *_harm_warnings(measured),
        *warnings_for(audit),
        *_rise_warnings(audit),
        *growth_warnings(price),
    )


def _withheld_columns_note(audit: Audit) -> str:
    """Return the note that lists the columns which `apply` leaves out, with any known leakage."""
    leakages = {column.name: f" ({column.leakage:.2f})" for column in audit.leaking_columns}
    names = [name + leakages.get(name, "") for name in audit.withheld_columns]
    return (
        "`apply` leaves out these columns, which alone or together would give the concept away: "
        f"{format_list(names, _MOST_COLUMNS_NAMED)}. --keep COL keeps one."
    )


def _labelled_rows(concept: Concept, split: Split) -> int:
    """Return the most rows that the attackers of the concept, or of any attribute, trained on."""
    # Attackers also get the spare rows, which a cap kept from the eraser, and the partial rows,
    # which have a label for only some attributes.
    rows = np.concatenate([split.train, split.validation, split.spare, split.partial])
    return max(int(labels.known[rows].sum()) for labels in (concept, *concept.attributes.values()))


def _leakage_fields(concept: Concept, measured: Measured) -> dict[str, Any]:
    """Return the fields of an `Audit` that are about leakage, or none if that was not measured."""
    leakage = measured.after.get(measured.ranking.leakage)
    if leakage is None:
        return {}
    readings = [reading_of(leakage), *readings_in(leakage.details)]
    readings += _unmeasured_parts(concept, measured.subgroups, readings)
    curve = leakage.details.get(CURVE, {})
    return {
        "readings": (*readings, *measured.column_readings),
        "sureness": tuple(sureness_in(leakage.details)),
        "attacker": leakage.source,
        "leakage_parts": leakage.parts,
        "leakage_by_rows": {rows: point.value for rows, point in curve.items()},
        "original_leakage": _value_of(measured.before, measured.ranking.leakage),
    }


def _bounds(concept: Concept, measured: Measured) -> tuple[Bound, ...]:
    """Return the upper bounds of the concept, and of any attributes and their combination."""
    outcome = measured.after.get(measured.ranking.bound or "")
    if outcome is None or outcome.value is None:
        return ()
    # A bound's metric gives its slack as the floor.
    whole = Bound(
        value=outcome.value,
        slack=outcome.floor or 0,
        is_of_quartiles=not concept.classes,
        source=outcome.source,
    )
    bounds = [whole]
    for scope, kind in _KINDS_OF_BOUND.items():
        for name, detail in outcome.details.get(kind, {}).items():
            labels = concept.attributes[name] if scope == "attribute" else concept
            bounds.append(
                Bound(
                    scope=scope,
                    name=name,
                    value=detail.value,
                    slack=detail.floor or 0,
                    is_of_quartiles=not labels.classes,
                )
            )
    return tuple(bounds)


def _unmeasured_parts(
    concept: Concept, subgroups: Sequence[str], readings: Sequence[Reading]
) -> list[Reading]:
    """Return a reading without a value for each attribute, subgroup and class that got none."""
    # A suite's own metric of leakage may give no value per class. Then no class counts as missing.
    measured_by_class = {reading.attribute for reading in readings if reading.scope == "class"}
    # Each is a reading's scope, its name, and the attribute that it is a part of.
    expected: list[tuple[Scope, str, str]] = [
        ("attribute", name, "") for name in concept.attributes
    ]
    # The empty name stands for the whole concept.
    for attribute, labels in {"": concept, **concept.attributes}.items():
        expected += [("subgroup", name, attribute) for name in subgroups]
        if attribute in measured_by_class:
            codes = np.unique(labels.values[labels.known])
            expected += [("class", str(labels.classes[code]), attribute) for code in codes]

    present = {(reading.scope, reading.name, reading.attribute) for reading in readings}
    return [
        Reading(scope=scope, name=name, attribute=attribute, value=None)
        for scope, name, attribute in expected
        if (scope, name, attribute) not in present
    ]


def _cost_fields(measured: Measured) -> dict[str, Any]:
    """Return the fields of an `Audit` on what was kept: retention, the task, and other metrics."""
    ranking = measured.ranking
    shown_elsewhere = {ranking.leakage, ranking.retention, ranking.bound, *measured.price.labels}
    fields: dict[str, Any] = {
        "recall_at_10": measured.recall_at_10,
        "task_score": _value_of(measured.after, measured.task_metric),
        "original_task_score": _value_of(measured.before, measured.task_metric),
        "measures": {
            label: outcome.value
            for label, outcome in measured.after.items()
            if label not in shown_elsewhere
        },
    }
    task = measured.after.get(measured.task_metric or "")
    if task:
        fields["task_score_interval"] = reading_of(task).interval
    retention = measured.after.get(ranking.retention)
    if retention:
        fields["retention"] = retention.value
        fields["retention_interval"] = reading_of(retention).interval
        # The two sides are "within" classes and "across" them.
        for side, detail in retention.details.get(SIDES, {}).items():
            fields[f"retention_{side}"] = detail.value
    return fields


def _score_fields(measured: Measured) -> dict[str, Any]:
    """Return the fields of an `Audit` on the score.

    Under a scoring rule by which doing nothing can win, the fields include the score and its
    factors before erasure. Under any other rule, there is a score only if the untouched vectors
    leaked beyond luck.
    """
    rule = measured.ranking.rule
    before = measured.before
    if rule.control_competes:
        original_score = _absolute_score(rule, before)
        score = _absolute_score(rule, measured.after)
        return {
            "score_factors": rule.factors,
            "score": score.mean if score else None,
            "original_score": original_score.mean if original_score else None,
            "original_measures": {
                label: before[label].value for label in rule.factors if label in before
            },
        }
    original_leakage = before.get(measured.ranking.leakage)
    if original_leakage is None or not reading_of(original_leakage).is_beyond_luck:
        return {}
    values = [_value_of(measured.after, label) for label in rule.factors]
    values += [_value_of(before, label) for label in rule.control_factors]
    known = [value for value in values if value is not None]
    return {"score": rule.score(*known)} if len(known) == len(values) else {}


def _value_of(outcomes: Mapping[str, Outcome], label: str | None) -> float | None:
    """Return the value of the metric with this label, or None if it has none."""
    return outcomes[label].value if label and label in outcomes else None


def _absolute_score(rule: ScoringRule, outcomes: Mapping[str, Outcome]) -> Sampled | None:
    """Return the score with its bootstrap samples, or None if a factor is missing.

    The rule must be one whose score does not depend on the untouched vectors' results.
    """
    if any(label not in outcomes for label in rule.factors):
        return None
    # An audit has one seed, whose number does not matter here.
    factors = (Sampled.of({0: outcomes[label]}) for label in rule.factors)
    return Sampled.paired(rule.score, *factors)


def _harm_warnings(measured: Measured) -> list[str]:
    """Return one warning if doing nothing scores clearly higher than the erasure, else none."""
    rule = measured.ranking.rule
    if not rule.control_competes:
        return []
    before = _absolute_score(rule, measured.before)
    after = _absolute_score(rule, measured.after)
    if before is None or after is None:
        return []
    loss = before.lead_over(after)
    if loss is None or loss.mean <= loss.margin:
        return []
    return [
        f"The erasure does harm: the score falls from {before.mean:.2f} to {after.mean:.2f}. Keep "
        "the vectors as they were, or see what `erasebench run --data` recommends."
    ]


def _is_at_chance(retention: Outcome) -> bool:
    """Return whether retention is no better than chance, both within classes and across them.

    This detects erased rows that are in the wrong order. An eraser that mirrors one class also
    ruins retention across classes, but keeps it within them, so both must be at chance.
    """
    sides = [side.value for side in retention.details.get(SIDES, {}).values()]
    margin = reading_of(retention).margin or 0
    return max([retention.value or 0, *sides]) < max(_CHANCE_RETENTION, _CHANCE_MARGINS * margin)


def _rise_warnings(audit: Audit) -> list[str]:
    """Return one warning if leakage is clearly higher than before erasure, else none."""
    interval = audit.whole.interval if audit.whole else None
    if interval is None or audit.original_leakage is None:
        return []
    lowest_plausible, _ = interval
    return [_LEAKAGE_ROSE] if lowest_plausible > audit.original_leakage + _CLEAR_RISE else []
