"""`audit`: score one set of vectors, outside any leaderboard. It is stage 2 without a store."""

from dataclasses import replace
from typing import Any

from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.running import cell_conditions, score
from erasebench.evaluation.stages import Fit
from erasebench.evaluation.survey import Survey
from erasebench.formats.own.objects import erased_rows
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.request import Request
from erasebench.ranking import standings
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import Audit
from erasebench.results.result import Outcome
from erasebench.workflows.preparing import Setup, prepare

#: With the quick profile, an audit samples rows beyond these.
AUDIT_ROWS = 40_000
_CHANCE_RETENTION = 0.03
_SPLIT_NOTE = (
    "If the eraser was fitted on any of these rows, the audit holds only with the split of that "
    "fit: the rows, --concept, --seed and --group of `erasebench fit`, or a --split column."
)


def audit(request: Request, erased: Any = None) -> Audit:
    """Of the request's data, or of the same rows after erasure."""
    columns = request.columns
    if "concept" in columns.given and (request.finders or columns.concept_terms):
        raise InputError("Audit either the labels of --concept or a discovered concept, not both.")
    setup = prepare(request)
    assert setup.own is not None
    Z = None if erased is None else erased_rows(erased, request.data, setup.own)
    stages = stages_for(audit_cell(setup))
    found = audit_fit(stages, None if Z is None else Fit({ERASED: Z[stages.split.rows]}))
    if Z is not None and columns.split is None:
        found.notes.append(_SPLIT_NOTE)
    return found


def is_within(found: Audit, max_leakage: float) -> bool:
    if found.leakage is None:
        raise InputError(f"--max-leakage cannot be checked. {' '.join(found.notes)}")
    if max_leakage < (found.noise_floor or 0):
        warn(
            f"The limit of {max_leakage:g} is below the noise floor of {found.noise_floor:.2f}, so "
            "luck may decide. Give more rows."
        )
    return found.leakage <= max_leakage


def audit_cell(setup: Setup) -> Cell:
    """The cell of the request's eraser, or else of the control, with only an audit's metrics."""
    suite, control = setup.suite, setup.suite.control
    if suite.ranking is None or control is None:
        raise InputError(f"The suite {suite.name} has no ranking to audit by. Add that key.")
    request = replace(setup.request, erasers=setup.request.erasers or (control,), seeds=1)
    cells = replace(setup, request=request).cells(AUDIT_ROWS)
    cell = max(cells, key=lambda each: each.method.entry.label != control.label)
    ranking = (suite.ranking.retention, suite.ranking.leakage, suite.task_metric)
    labels = {entry.label for entry in ranking if entry}
    return replace(cell, metrics=tuple(e for e in cell.metrics if e.panel or e.label in labels))


def stages_for(cell: Cell) -> EraserStages:
    stages = Survey(Loader()).prepare(Job(cell))
    assert isinstance(stages, EraserStages)
    return stages


def audit_fit(stages: EraserStages, fit: Fit | None) -> Audit:
    """With no fit, of the vectors as they are."""
    cell, concept, ranking = stages.cell, stages.loaded.concept, stages.cell.settings.ranking
    assert ranking is not None
    classes, sizes = [*map(str, concept.classes)], [*map(len, stages.split)]
    audit = Audit(
        str(cell.concept), concept.kind, classes, sizes, notes=[*stages.loaded.data.notes]
    )

    def measured(fit: Fit, labels: set[str]) -> dict[str, Outcome]:
        job = Job(replace(cell, metrics=tuple(e for e in cell.metrics if e.label in labels)))
        with cell_conditions(cell):
            score(job, stages, fit)
        for label, outcome in job.outcomes.items():
            if not outcome.is_final:
                raise InputError(f"{label} failed: {outcome.reason}")
            if outcome.undefined and outcome.reason not in audit.notes:
                audit.notes.append(outcome.reason)
        return {label: each for label, each in job.outcomes.items() if each.status == "ok"}

    untouched = Fit({ERASED: stages.loaded.data.X[stages.split.rows]})
    labels = {each.label for each in cell.metrics}
    after = measured(fit, labels) if fit else measured(untouched, labels - {ranking.retention})
    before = measured(untouched, {ranking.leakage}) if fit else {}
    if found := after.pop(ranking.leakage, None):
        audit.leakage, audit.leakage_interval = found.value, _interval(found)
        audit.noise_floor, audit.attacker = found.floor, found.source
        audit.leakage_parts = found.parts
        if (found.floor or 0) > max(standings.HIGHEST_USEFUL_FLOOR, (found.value or 0) / 2):
            audit.notes.append("The test set is too small to tell low leakage from none.")
    if kept := after.pop(ranking.retention, None):
        audit.retention, audit.retention_interval = kept.value, _interval(kept)
        if (kept.value or 0) < _CHANCE_RETENTION:
            audit.notes.append(
                "Retention is at chance: this is noise, or its rows are in another order."
            )
    if original := before.get(ranking.leakage):
        audit.original_leakage = original.value
        if (original.value or 0) <= (original.floor or 0):
            audit.notes.append("Before erasure, too, leakage was within the noise floor.")
        elif audit.leakage is not None and audit.retention is not None:
            audit.score = standings.score(audit.leakage, original.value or 0, audit.retention)
    audit.measures = {label: each.value for label, each in after.items() if each.value is not None}
    return audit


def _interval(outcome: Outcome) -> list[float] | None:
    if outcome.value is None or outcome.draws is None:
        return None
    margin = Sampled.of({0: outcome}).margin
    return [max(outcome.value - margin, 0.0), min(outcome.value + margin, 1.0)]
