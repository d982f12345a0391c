"""`fit`: fit one eraser on the training rows, audit it on the others, and save both."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from erasebench.contracts.eraser import holds_training_rows
from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.running import cell_conditions
from erasebench.evaluation.stages import Fit
from erasebench.files import require_not_input, require_writable
from erasebench.formats.own.sources import Own
from erasebench.limits import require_room_for_cell
from erasebench.planning.request import Request
from erasebench.ranking.recommending import oracle_advice, space_advice
from erasebench.results.audit import Audit
from erasebench.text.wording import listed
from erasebench.workflows.audit import audit_cell, audit_fit, stages_for
from erasebench.workflows.copied_columns import copied_by_apply
from erasebench.workflows.preparing import prepare, training_rows
from erasebench.workflows.reporting import Report, removal
from erasebench.workflows.saved_split import split_key

_SAMPLE = 5000


def fit(request: Request, model: Path, report: Report | None = None) -> Audit:
    """With the splits and seeds of `run`, but the eraser's own defaults in place of a profile's."""
    require_not_input(model, [request.data, request.columns.labels, *request.plugin_files])
    if report:
        report.require_usable(request.data, request.columns.labels, model)
    setup = prepare(request)
    require_writable(model.parent)
    own = setup.own
    assert own is not None
    unbudgeted = setup.suite.profile(request.profile).model_copy(update={"erasers": {}})
    suite = setup.suite.model_copy(update={"profiles": {request.profile: unbudgeted}})
    cell = audit_cell(replace(setup, suite=suite))
    for each in cell.method.with_helpers():
        if each.cls.needs_task and own.data.task is None:
            raise InputError(f"{each.cls.name} fits on task labels. Name their column with --task.")
    stages = stages_for(cell)
    # The audit may sample its rows. The eraser gets every training row.
    train = training_rows(own, cell.seed)
    require_room_for_cell(own.name, len(train), own.data.X.shape[1])
    with cell_conditions(cell):
        fitted = stages.fit(train)
    _require_usable(stages, fitted, own, keep_space=request.keep_space)
    ordinary_train = train[stages.is_ordinary[train]]
    guide, recipe = cell.method.guide, own.recipe
    guided = f" and any unlabelled, via {guide.finder.label}" if guide else ""
    facts = [f"It was fitted on {len(ordinary_train):,} rows{guided}."]
    if wild_count := int((~stages.is_ordinary).sum()):
        facts.append(f"Rows with a wild value, which only the attackers got: {wild_count:,}.")
    facts.append(_retraining_advice(stages, fitted, own))
    if stages.keeps_unit_length:
        facts.append("The vectors have length 1, and the erased ones are scaled to that too.")
    if holds_training_rows(fitted.method):
        facts.append("Its file holds training rows, so treat it as you treat the data.")
    facts += oracle_advice(cell.method.cls.needs_concept, cell.method.cls.new_class)
    audit = audit_fit(setup, stages, fitted, copied_by_apply(own)).with_notes(*facts)
    sample = own.data.X[ordinary_train[:_SAMPLE]].astype(float)
    recipe.moments = sample.mean(axis=0).tolist(), sample.std(axis=0).tolist()
    recipe.split = split_key(own, train)
    is_named = len(recipe.columns) == own.data.X.shape[1] and not recipe.encoder
    columns = recipe.columns if is_named else None
    vars(fitted.method).update(_columns=columns, _recipe=recipe, audit_=audit.as_dict())
    fitted.method._keeps_space = stages.stays_in_space(fitted.method, fitted.output[ERASED])
    fitted.method.save(model)
    if report:
        files = {"Data": request.data, "Labels": request.columns.labels, "Eraser": model}
        method = [removal(own, cell.method), *facts]
        report.write(audit, own, files, method, erasure=(stages, fitted))
    return audit


def _retraining_advice(stages: EraserStages, fitted: Fit, own: Own) -> str:
    """Say whether downstream models can take the output, and name the columns that forbid it."""
    Z, names = fitted.output[ERASED], own.recipe.columns
    if fitted.same_space or not stages.stays_in_space(fitted.method, Z):
        return space_advice(fitted.same_space)
    is_named = len(names) == Z.shape[1]
    upset = [names[column] if is_named else str(column) for column in stages.upset_columns(Z)]
    return (
        "Its output has the input's columns, but downstream models need retraining on it, since "
        f"it changes these by more than their own spread: {listed(upset)}."
    )


def _require_usable(stages: EraserStages, fitted: Fit, own: Own, *, keep_space: bool) -> None:
    eraser, classes = stages.cell.method, len(own.concept.classes)
    X, Z = own.data.X, fitted.output[ERASED]
    if not stages.is_ordinary.all():
        X, Z = X[stages.is_ordinary], Z[stages.is_ordinary[stages.split.rows]]
    # In the input's own units, what is left may be rounding alone.
    rounding = 1e-5 * np.ptp(X, axis=0) if eraser.cls.keeps_axes and Z.shape[1] == X.shape[1] else 0
    if (np.ptp(Z, axis=0) <= rounding).all():
        cause = ""
        if classes > X.shape[1]:
            cause = (
                f" A linear eraser must remove {classes - 1} directions to hide {classes} classes, "
                f"and the data has {X.shape[1]}. Merge classes, or choose a non-linear one."
            )
        raise InputError(
            f"{eraser.label} makes all rows equal, and was not saved."
            f"{cause} `erasebench run --data` shows which erasers keep "
            "something."
        )
    stores_rows = holds_training_rows(fitted.method)
    if keep_space and (stores_rows or not fitted.same_space):
        fault = "stores training rows" if stores_rows else "gives a new space"
        raise InputError(
            f"{eraser.label} {fault}, and was not saved. Leave out --keep-space, or see what "
            "`erasebench run --data` recommends with it."
        )
