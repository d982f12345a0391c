"""Measure the leakage and retention of one set of vectors, outside any leaderboard.

`audit`, `fit` and `run --report` share this. They score the vectors as a run scores a *cell* (one
eraser on one dataset with one seed), but store nothing. `stages` holds a cell with its data and
split, and a `Fit` holds an eraser's output. The *control* is the reference method that erases
nothing. A *doubt* is a warning that keeps any limit on leakage from being met.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.scales import even_columns
from erasebench.errors import InputError
from erasebench.evaluation.entanglement import entanglement_warnings
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.job_builder import JobBuilder
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import Loader
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.user_data import UserData
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.ranking.readings import reading_of
from erasebench.results.audit import Audit
from erasebench.results.result import Ranking
from erasebench.text.wording import format_list
from erasebench.workflows.audit_assembly import Measured, assemble_audit
from erasebench.workflows.audit_checks import recall_at_10
from erasebench.workflows.audit_scorer import AuditScorer
from erasebench.workflows.copied_columns import (
    ColumnAudit,
    CopiedColumns,
    audit_columns,
    concept_warnings,
    order_notes,
)
from erasebench.workflows.setup import Setup


def audit_cell(setup: Setup, *, is_choosing: bool = False) -> Cell:
    """Return the cell of the selected eraser, or of the control, with only an audit's metrics.

    With `is_choosing` the cell lacks the test rows, and scores the validation rows in their place.
    """
    suite = setup.suite
    control = suite.control
    ranking = suite.ranking
    if not (ranking and ranking.leakage and ranking.retention and control):
        raise InputError(
            f"The suite {suite.name} has no ranking to audit by. Add that key, with a leakage and "
            "a retention."
        )
    if setup.selection.prove and not ranking.bound:
        raise InputError(
            f"The suite {suite.name} names no bound to prove by. Add the key bound to its ranking, "
            "or leave out --suite."
        )
    if ranking.bound and ranking.bound not in suite.metrics:
        suite = suite.model_copy(update={"metrics": [*suite.metrics, ranking.bound]})
    # The eraser of an audit was fitted on all train rows. A cap below `AUDIT_ROWS` would make some
    # of them spare rows, which the audit treats as rows that the eraser never saw.
    max_rows = setup.audit_row_cap
    erasers = setup.selection.erasers or (control,)
    selection = replace(setup.selection, erasers=erasers, seeds=1, max_rows=max_rows)
    cells = replace(setup, selection=selection, suite=suite).cells(is_choosing=is_choosing)
    cells = [cell for cell in cells if not cell.withholds_class]
    # The control is in every plan, and is the one to audit only if it is alone.
    others = [cell for cell in cells if cell.method.entry.label != control.label]
    cell = (others or cells)[0]

    entries = (ranking.retention, ranking.leakage, ranking.bound, suite.task_metric)
    metric_labels = {entry.label for entry in entries if entry}
    metric_labels.update(setup.price.labels)
    if cell.settings.ranking:
        metric_labels.update(cell.settings.ranking.factors)
    # A metric with a panel, which is a list of attackers, is always kept.
    metrics = tuple(
        metric for metric in cell.metrics if metric.panel or metric.label in metric_labels
    )
    return replace(cell, metrics=metrics)


def stages_for(cell: Cell) -> EraserStages:
    """Load and split the cell's data, and return the object that fits and scores its eraser."""
    stages = JobBuilder(Loader()).prepare(Job(cell))
    assert isinstance(stages, EraserStages)
    return stages


def audit_fit(
    setup: Setup,
    stages: EraserStages,
    fit: Fit | None,
    copied: CopiedColumns | None,
    doubts: Sequence[str] = (),
) -> Audit:
    """Audit the output of an eraser's fit, or with no fit the user's vectors as they are.

    Args:
        copied: the columns that stand beside the vectors in the file that is handed on.
        doubts: reasons that the caller already has for which no limit on leakage can be met.
    """
    cell = stages.cell
    data = stages.loaded.data
    ranking = cell.settings.ranking
    user_data = setup.user_data
    assert ranking is not None
    assert user_data is not None
    task_metric = setup.suite.task_metric.label if setup.suite.task_metric else None
    price = setup.price
    scorer = AuditScorer(stages)

    X = data.X[stages.split.rows]
    if fit:
        Z = fit.output[ERASED]
        after = scorer.score_fit(fit, cell.metrics)
    else:
        Z = X
        # These say what an erasure changed, and there was none.
        unmeasured = {ranking.retention, *(metric.label for metric in price.search)}
        after = scorer.score(
            X, [metric for metric in cell.metrics if metric.label not in unmeasured]
        )

    subgroups = []
    if data.subgroups is not None:
        subgroups = np.unique(data.subgroups[user_data.concept.known]).tolist()
        data.subgroups = None  # Later scoring needs no subgroups, and is faster without.
    before = {}
    if fit:
        compared = {ranking.leakage, task_metric, *price.labels}
        if ranking.rule.control_competes:  # Then the untouched vectors have a score too.
            compared.update(ranking.factors)
        before = scorer.score(X, [metric for metric in cell.metrics if metric.label in compared])

    copied = _columns_to_audit(copied, ranking, setup, is_erased=fit is not None)
    doubts = list(doubts)
    columns = ColumnAudit()
    if copied:
        doubts += _unaudited_array_doubts(copied, user_data)
        scorer.notes += order_notes(user_data)
        if ranking.leakage in after:
            [leakage] = [metric for metric in cell.metrics if metric.label == ranking.leakage]
            vectors_reading = reading_of(after[ranking.leakage])
            columns = audit_columns(
                user_data,
                copied,
                Z,
                vectors_reading=vectors_reading,
                split=stages.split,
                leakage_metric=leakage,
                measure=scorer.score,
            )

    measured = Measured(
        ranking=ranking,
        after=after,
        before=before,
        task_metric=task_metric,
        price=price,
        recall_at_10=_recall_on_test_rows(stages, Z) if fit else None,
        column_readings=columns.readings,
        withheld_columns=columns.withheld,
        subgroups=subgroups,
        notes=scorer.notes,
        doubts=doubts,
        is_in_order=fit is not None and fit.method is not None,
    )
    audit = assemble_audit(stages, measured)
    if fit and fit.method:
        audit = audit.with_notes(*fit.method.caveats())
    # Erasing a concept also harms a task that correlates with it, unless the eraser guards against
    # that.
    eraser = fit.method if fit and fit.method else cell.method.declared
    if not eraser.spares_task:
        audit = audit.with_warnings(*entanglement_warnings(stages))
    if copied and fit:
        audit = audit.with_warnings(*concept_warnings(user_data, copied))
    elif copied:
        # Without an eraser, the concept's column is only where the labels were read from.
        for note in concept_warnings(user_data, copied):
            log.info(note)
    return audit


def _columns_to_audit(
    copied: CopiedColumns | None, ranking: Ranking, setup: Setup, *, is_erased: bool
) -> CopiedColumns | None:
    """Return the columns beside the vectors as they are to be audited, or None if they are not.

    The columns matter only if the concept is to be hidden, or if a limit on leakage is judged.
    """
    if copied is None:
        return None
    if ranking.rule.hides_concept and is_erased:
        return copied
    if not ranking.rule.hides_concept and setup.selection.max_leakage is None:
        return None
    return replace(copied, is_planned=False)  # No `apply` will withhold any of them.


def _unaudited_array_doubts(copied: CopiedColumns, user_data: UserData) -> list[str]:
    """Return a doubt if an AnnData file also holds arrays that the audit does not read."""
    arrays = copied.unaudited_arrays(user_data)
    if not arrays:
        return []
    return [
        f"The file also holds {format_list(arrays)}. That is neither erased nor audited. Hand on a "
        "file without it, as `apply` writes when the goal is to hide."
    ]


def _recall_on_test_rows(stages: EraserStages, Z: Array) -> float | None:
    """Return the share of each test row's ten nearest neighbours that the erasure keeps."""
    split = stages.split
    # `Z` holds the train rows, then the validation rows, and then the test rows.
    start = len(split.train) + len(split.validation)
    erased = Z[start : start + len(split.test)]
    original = stages.loaded.data.X[split.test]
    # Columns of very different scales are evened out first, or the widest would decide the
    # neighbours.
    return recall_at_10(*even_columns(original, erased, stages.scales))
