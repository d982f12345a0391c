"""`audit`: score one set of vectors, outside any leaderboard. It is stage 2 without a store."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.scales import evened
from erasebench.errors import InputError
from erasebench.evaluation.entanglement import entanglement_warnings
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.running import cell_conditions, score
from erasebench.evaluation.stages import Fit
from erasebench.evaluation.survey import Survey
from erasebench.formats.own.objects import erased_rows
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.request import Request
from erasebench.protocol.split import AUDIT_ROWS
from erasebench.ranking.gate import judge
from erasebench.ranking.readings import reading_of
from erasebench.results.audit import Audit
from erasebench.results.result import Outcome
from erasebench.text.wording import listed
from erasebench.workflows.audit_checks import is_cancelled, recall_at_10
from erasebench.workflows.audit_figures import Measured, assembled
from erasebench.workflows.copied_columns import (
    ColumnAudit,
    Copied,
    audit_columns,
    concept_warnings,
    copied_by_apply,
    order_notes,
)
from erasebench.workflows.preparing import Setup, prepare
from erasebench.workflows.reporting import Report
from erasebench.workflows.saved_split import SavedSplit

_SPLIT_NOTE = (
    "If the eraser was fitted on any of these rows, the audit holds only with the split of that "
    "fit. Give its file with --model, and the rows, --concept and --group of `erasebench fit`; or "
    "a --split column."
)
_OWN_ROWS = (
    "look like the eraser's own training rows: over all of them, their correlation with the "
    "concept is far below chance. Leakage can then read too high or too low. Audit rows that it "
    "never saw; or use `erasebench fit`, which keeps some back, and give its file as --model."
)
_ERASED_ELSEWHERE = "The erased file was made beforehand. This audit compared it with the data."


def audit(
    erased: Any = None, model: Any = None, report: Report | None = None, **options: Any
) -> Audit:
    """Audit a request's data, or the same rows after erasure by the eraser in `model`."""
    if model is not None and erased is None:
        raise InputError("--model only says how the rows were split. Give its output as --erased.")
    if options.get("erased_obsm") and erased is None:
        raise InputError("--erased-obsm names the vectors of --erased. Give that file, or --obsm.")
    saved = None if model is None else SavedSplit.read(Path(model))
    request = Request.of(**(saved.applied_to(options) if saved else options))
    columns = request.columns
    if "concept" in columns.given and (request.finders or columns.concept_terms):
        raise InputError("Audit either the labels of --concept or a discovered concept, not both.")
    if report:
        report.require_usable(request.data, erased, model, columns.labels)
    setup = prepare(request)
    own = setup.own
    assert own is not None
    if erased is None:
        Z, copied = None, copied_by_apply(own)
    else:
        Z, beside = erased_rows(erased, request.data, own)
        copied = None if beside is None else Copied(beside)
    if saved:
        saved.require_same(own)
    stages = stages_for(audit_cell(setup))

    def looks_fitted(vectors: Array) -> bool:
        return is_cancelled(vectors[own.concept.known], own.concept[own.concept.known])

    fit = None if Z is None else Fit({ERASED: Z[stages.split.rows]})
    doubts = []
    # Data that is balanced by design has no covariance either, before erasure too.
    if Z is not None and not saved and looks_fitted(Z) and not looks_fitted(own.data.X):
        doubts.append(f"The rows {_OWN_ROWS}")
    found = audit_fit(setup, stages, fit, copied, doubts)
    if Z is None and looks_fitted(own.data.X):
        found = found.with_warnings(f"If these vectors were erased, then the rows {_OWN_ROWS}")
    if Z is not None and Z.shape == own.data.X.shape and np.allclose(Z, own.data.X, 1e-6, 0):
        found = found.with_warnings(_unchanged(copied))
    if saved:
        found = found.with_notes(
            f"The rows were split as for the fit of {saved.path.name}, with seed {saved.seed}."
        )
    elif Z is not None and columns.split is None:
        found = found.with_notes(_SPLIT_NOTE)
    if report:
        files = {"Data": request.data, "Labels": columns.labels, "Erased": erased, "Eraser": model}
        done = "Nothing. The data was audited as it is." if Z is None else _ERASED_ELSEWHERE
        verdict = judge(found, request.max_leakage)
        report.write(found, own, files, [done], verdict, erasure=(stages, fit))
    return found


def _unchanged(copied: Copied | None) -> str:
    warning = "The erased vectors are identical to the original ones, so nothing was erased."
    if copied and copied.batch.origin.obsm:
        return f"{warning} If they are in another entry of obsm, name it with --erased-obsm KEY."
    return f"{warning} Check that --erased is the eraser's output."


def audit_cell(setup: Setup) -> Cell:
    """Return the cell of the request's eraser, or of the control, with only an audit's metrics."""
    suite, control = setup.suite, setup.suite.control
    if not (suite.ranking and suite.ranking.leakage and suite.ranking.retention and control):
        raise InputError(
            f"The suite {suite.name} has no ranking to audit by. Add that key, with a leakage and "
            "a retention."
        )
    # The eraser of an audit was fitted on all train rows, so none may pass for a fresh one.
    max_rows = setup.row_cap and max(setup.row_cap, AUDIT_ROWS)
    erasers = setup.request.erasers or (control,)
    request = replace(setup.request, erasers=erasers, seeds=1, max_rows=max_rows)
    cells = [cell for cell in replace(setup, request=request).cells() if not cell.withholds_class]
    cell = max(cells, key=lambda each: each.method.entry.label != control.label)
    ranking = (suite.ranking.retention, suite.ranking.leakage, suite.task_metric)
    labels = {entry.label for entry in (*ranking, *suite.ranking.product) if entry}
    return replace(cell, metrics=tuple(e for e in cell.metrics if e.panel or e.label in labels))


def stages_for(cell: Cell) -> EraserStages:
    stages = Survey(Loader()).prepare(Job(cell))
    assert isinstance(stages, EraserStages)
    return stages


def audit_fit(
    setup: Setup,
    stages: EraserStages,
    fit: Fit | None,
    copied: Copied | None,
    doubts: Sequence[str] = (),
) -> Audit:
    """Audit a fit's output, or with no fit the vectors as they are.

    `copied` are the columns that stand beside the vectors in the file that is handed on.
    """
    cell, data, own = stages.cell, stages.loaded.data, setup.own
    ranking, metrics = cell.settings.ranking, {metric.label: metric for metric in cell.metrics}
    assert ranking is not None
    assert own is not None
    notes, doubts = [*data.notes], [*doubts]
    if missing := cell.settings.missing_attackers:
        notes.append(
            f"This is not the whole audit, since the suite leaves out {listed(missing, 12)}. With "
            "--max-leakage, they run too."
        )

    def measure(Z: Array, chosen: Iterable[Component]) -> dict[str, Outcome]:
        return _outcomes(stages, Fit({ERASED: Z}), chosen, notes)

    X = data.X[stages.split.rows]
    Z = fit.output[ERASED] if fit else X
    if fit:
        after = _outcomes(stages, fit, cell.metrics, notes)
    else:
        after = measure(X, [metric for metric in cell.metrics if metric.label != ranking.retention])
    subgroups, data.subgroups = data.subgroups, None  # From here on, only the whole is needed.
    task = setup.suite.task_metric.label if setup.suite.task_metric else None
    compared = {ranking.leakage, task, *ranking.product}
    before = measure(X, [each for each in cell.metrics if each.label in compared]) if fit else {}

    if ranking.product and setup.request.max_leakage is None:  # Nothing is meant to be hidden.
        copied = None
    if copied and (ranking.product or fit is None):  # Then `apply` withholds nothing.
        copied = replace(copied, is_planned=False)
    if copied and (unread := copied.unread(own)):
        doubts.append(
            f"The file also holds {listed(unread)}. That is neither erased nor audited. Hand on "
            "a file without it, as `apply` writes when the goal is to hide."
        )
    if copied:
        notes += order_notes(own)
    columns = ColumnAudit()
    if copied and ranking.leakage in after:
        leakage, of_vectors = metrics[ranking.leakage], reading_of(after[ranking.leakage])
        columns = audit_columns(own, copied, Z, of_vectors, stages.split, leakage, measure)

    found = assembled(
        stages,
        Measured(
            ranking=ranking,
            after=after,
            before=before,
            task_metric=task,
            recall_at_10=_recall(stages, Z) if fit else None,
            column_readings=columns.readings,
            withheld_columns=columns.withheld,
            subgroups=[] if subgroups is None else np.unique(subgroups[own.concept.known]).tolist(),
            notes=notes,
            doubts=doubts,
        ),
    )
    if not cell.method.cls.spares_task:
        found = found.with_warnings(*entanglement_warnings(stages))
    for text in concept_warnings(own, copied) if copied else ():
        if fit:
            found = found.with_warnings(text)
        else:  # Without an eraser, that column is where the labels were read from.
            log.info(text)
    return found


def _outcomes(
    stages: EraserStages, fit: Fit, metrics: Iterable[Component], notes: list[str]
) -> dict[str, Outcome]:
    """Return the metrics that have a value. Why another has none is added to the notes."""
    job = Job(replace(stages.cell, metrics=tuple(metrics)))
    with cell_conditions(stages.cell):
        score(job, stages, fit)
    for label, outcome in job.outcomes.items():
        if not outcome.is_final:
            raise InputError(f"{label} failed: {outcome.reason}")
        if outcome.undefined and outcome.reason not in notes:
            notes.append(outcome.reason)
    return {label: outcome for label, outcome in job.outcomes.items() if outcome.status == "ok"}


def _recall(stages: EraserStages, Z: Array) -> float | None:
    split = stages.split
    erased_test_rows = np.split(Z, np.cumsum([*map(len, split)]))[2]
    return recall_at_10(*evened(stages.loaded.data.X[split.test], erased_test_rows, stages.scales))
