"""Erase new rows with a saved eraser, gate them, and compare the result with its stored audit.

`fit` is what the eraser's file remembers, and `user_data` holds the new rows. They are split and
attacked as in any audit. A *doubt* is a warning that keeps any limit on leakage from being met.
"""

from dataclasses import replace
from pathlib import Path

from erasebench.arrays import Array
from erasebench.contracts.batches import erase_shuffled, require_batch_independence
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.encoders.settings import encoding_on
from erasebench.errors import InputError
from erasebench.evaluation.devices import resolve_device
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.job_runner import cell_conditions
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.user_data import UserData
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Hardware, Selection
from erasebench.ranking.audit_comparison import compare
from erasebench.ranking.gate import Verdict, judge
from erasebench.registry import Registry, load_eraser
from erasebench.results.audit import Audit
from erasebench.text.wording import format_list
from erasebench.workflows.audit_fit import audit_cell, audit_fit, stages_for
from erasebench.workflows.copied_columns import CopiedColumns
from erasebench.workflows.eraser_input import require_fitted_width, spelt_as_at_fit
from erasebench.workflows.new_rows import audit_doubts
from erasebench.workflows.new_rows.reading import source_as_at_fit
from erasebench.workflows.new_rows.record import FitRecord
from erasebench.workflows.report import Report
from erasebench.workflows.setup import Setup, prepare
from erasebench.workflows.withheld_columns import choose_unwritten_columns


def audit_new_rows(
    model: Path | SavedEraser,
    source: DataSource,
    selection: Selection,
    hardware: Hardware,
    *,
    prove: bool | None = None,
    report: Report | None = None,
) -> tuple[Audit, Verdict]:
    """Return the audit of the source's rows after erasure, and the verdict on it.

    Whatever the source and the selection leave open is taken from the eraser's fit. If neither has
    a limit on leakage, the verdict is empty.

    Args:
        model: the saved eraser, or its file.
        prove: whether the limit must be met by an upper bound. None leaves that to the file.
        report: where to write a report for others to read.
    """
    if report:
        report.require_usable(*source.files, model)
    device = resolve_device(hardware.device)
    eraser = model
    if isinstance(eraser, Path):
        eraser = load_eraser(eraser, Registry(selection.plugins), device)
    fit = FitRecord.of(eraser, model)
    selection = fit.selection_for(selection, prove)
    with encoding_on(device):
        source, fitted_input = source_as_at_fit(source, fit)
    if selection.max_leakage is None and source.columns.task is not None:
        # A limit is a matter of hiding, whatever the goal of the fit was.
        source = replace(source, goal=source.goal or fit.roles.goal)
    setup = prepare(selection, hardware, source, fitted_input)
    user_data = setup.user_data
    assert user_data is not None

    stages = stages_for(audit_cell(setup))
    Z = _erase(fit, user_data, stages)
    output = Fit({ERASED: Z[stages.split.rows]}, method=eraser)
    copied = _columns_that_apply_writes(fit, user_data)
    found = audit_doubts.doubts_on_rows(fit, user_data, Z) + _label_column_doubts(
        fit, user_data, copied
    )
    audit = audit_fit(setup, stages, output, copied, found)
    audit = _with_remarks(_with_comparison(audit, fit, setup), fit, setup)

    verdict = judge(audit, selection.max_leakage, prove=selection.prove)
    if report:
        files = {"Data": source.data, "Labels": source.labels, "Eraser": model}
        what_was_done = [f"These rows were erased with {fit.name}, which was not fitted again."]
        report.write(audit, user_data, files, what_was_done, verdict, erasure=(stages, output))
    return audit, verdict


def _erase(fit: FitRecord, user_data: UserData, stages: EraserStages) -> Array:
    """Return the erased form of all new rows, and refuse an output that depends on its batch."""
    X = user_data.data.X
    concept = user_data.concept
    require_fitted_width(fit.eraser, X, user_data.name)
    if fit.eraser.needs_concept:
        if not (concept.known.all() and fit.is_its_concept(user_data.columns.concept)):
            raise InputError(
                f"{fit.name} needs each row's concept, as it was named at the fit. Fill in the "
                "empty fields, and leave out --concept."
            )
        concept = spelt_as_at_fit(concept, fit.eraser)
    ordinary = stages.is_ordinary
    with cell_conditions(stages.cell):
        Z = erase_shuffled(fit.eraser, X, concept, stages.seed)
        require_batch_independence(
            fit.eraser, X[ordinary], concept[ordinary], Z[ordinary], stages.seed
        )
    return Z


def _columns_that_apply_writes(fit: FitRecord, user_data: UserData) -> CopiedColumns | None:
    """Return the columns that `apply` would write beside the erased vectors, if there is a table.

    It leaves out only what the fit found. So a column that has begun to leak is among them.
    """
    if user_data.other_columns is None or user_data.rows is None:
        return None
    recipe = user_data.recipe
    replaced = [] if recipe.encoder else [*recipe.features, *recipe.categories]
    batch = user_data.other_columns.take(user_data.rows)
    unwritten = choose_unwritten_columns(
        fit.eraser, batch, replaced, user_data.data.X, user_data.columns
    ).names

    # An AnnData file's arrays count too, if they are written.
    origin = batch.origin
    arrays = dict(origin.unread_arrays)
    if origin.obsm:
        arrays[origin.obsm] = f"obsm[{origin.obsm!r}]"
    written_arrays = {name: title for name, title in arrays.items() if name not in unwritten}
    batch = replace(batch, origin=replace(origin, unread_arrays=written_arrays))
    return CopiedColumns(batch.without({*unwritten, *replaced}))


def _label_column_doubts(
    fit: FitRecord, user_data: UserData, copied: CopiedColumns | None
) -> list[str]:
    """Return a doubt if `apply` would copy the audited labels, since it does not know them."""
    if copied is None:
        return []
    known = copied.batch.matching([*fit.recipe.concept, *fit.recipe.kept], may_miss=True)
    names = [
        name
        for name in copied.batch.matching(user_data.recipe.concept, may_miss=True)
        if name not in known and name not in user_data.recipe.kept
    ]
    if not names:
        return []
    return [
        f"`apply` would copy the labels themselves, in {format_list(names)}. Give that to --drop, "
        "both here and there."
    ]


def _with_comparison(audit: Audit, fit: FitRecord, setup: Setup) -> Audit:
    """Return the audit with its comparison to the stored one, and with what follows from that."""
    assert setup.user_data is not None
    columns = setup.user_data.columns
    stored = fit.audit
    if stored is None or stored.kind != audit.kind or not fit.is_its_concept(columns.concept):
        return audit
    comparison = compare(stored, audit, () if fit.is_its_task(columns.task) else ["task_score"])
    selection = setup.selection
    # A proof holds for any number of labelled rows.
    limit_for_attackers = None if selection.prove else selection.max_leakage
    found = audit_doubts.doubts_on_attackers(fit, comparison, limit_for_attackers)
    audit = audit.model_copy(update={"comparison": comparison, "doubts": (*audit.doubts, *found)})
    warnings = audit_doubts.warnings_on_changes(audit, comparison, is_proof=selection.prove)
    return audit.with_warnings(*found, *warnings)


def _with_remarks(audit: Audit, fit: FitRecord, setup: Setup) -> Audit:
    """Return the audit with remarks on the eraser's file, the rows and the limit."""
    assert setup.user_data is not None
    audit = audit.with_warnings(
        *audit_doubts.warnings_on_record(fit, setup.user_data),
        *audit_doubts.warnings_on_categories(setup.user_data),
    )
    if audit.leaking_columns:
        audit = audit.with_notes(
            "`apply` leaves out only the columns that leaked at the fit. To leave out another, "
            "give it to --drop, both here and there."
        )
    selection = setup.selection
    if selection.max_leakage is None:
        return audit.with_warnings(
            f"{fit.name} holds no limit on leakage, so there is no verdict, and this is no pass. "
            "Give one with --max-leakage."
        )
    if fit.limit is not None and (fit.limit, fit.is_proven) != (
        selection.max_leakage,
        selection.prove,
    ):
        basis = "with" if fit.is_proven else "without"
        return audit.with_notes(f"The fit's own limit was {fit.limit:g}, {basis} a proof.")
    return audit
