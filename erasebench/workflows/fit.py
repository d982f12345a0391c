"""`fit`: fit one eraser on the training rows, audit it on the others, and save both."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import ERASED
from erasebench.evaluation.running import cell_conditions
from erasebench.evaluation.stages import Fit
from erasebench.files import require_not_input, require_writable
from erasebench.formats.own.sources import Own
from erasebench.limits import require_room_for_cell
from erasebench.planning.components import Component
from erasebench.planning.request import Request
from erasebench.ranking.recommending import oracle_advice, space_advice
from erasebench.results.audit import Audit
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
    _require_usable(cell.method, fitted, own, keep_space=request.keep_space)
    guide, recipe = cell.method.guide, own.recipe
    guided = f" and any unlabelled, via {guide.finder.label}" if guide else ""
    facts = [f"It was fitted on {len(train):,} rows{guided}.", space_advice(fitted.same_space)]
    facts += [
        "Its file holds training rows, so treat it as you treat the data."
    ] * cell.method.cls.stores_rows
    facts += oracle_advice(cell.method.cls.needs_concept, cell.method.cls.new_class)
    audit = audit_fit(setup, stages, fitted, copied_by_apply(own)).with_notes(*facts)
    sample = own.data.X[train[:_SAMPLE]].astype(float)
    recipe.moments = sample.mean(axis=0).tolist(), sample.std(axis=0).tolist()
    recipe.split = split_key(own, train)
    is_named = len(recipe.columns) == own.data.X.shape[1] and not recipe.encoder
    columns = recipe.columns if is_named else None
    vars(fitted.method).update(_columns=columns, _recipe=recipe, audit_=audit.as_dict())
    fitted.method._keeps_space = fitted.same_space
    fitted.method.save(model)
    if report:
        files = {"Data": request.data, "Labels": request.columns.labels, "Eraser": model}
        method = [removal(own, cell.method), *facts]
        report.write(audit, own, files, method, erasure=(stages, fitted))
    return audit


def _require_usable(eraser: Component, fitted: Fit, own: Own, *, keep_space: bool) -> None:
    X, Z, classes = own.data.X, fitted.output[ERASED], len(own.concept.classes)
    # In the input's own units, what is left may be rounding alone.
    rounding = 1e-5 * np.ptp(X, axis=0) if eraser.cls.keeps_axes and Z.shape[1] == X.shape[1] else 0
    if (np.ptp(Z, axis=0) <= rounding).all():
        cause = (
            f" A linear eraser must remove {classes - 1} directions to hide {classes} classes, and "
            f"the data has {X.shape[1]}. Merge classes, or choose a non-linear one."
        )
        raise InputError(
            f"{eraser.label} makes all rows equal, and was not saved."
            f"{cause * (classes > X.shape[1])} `erasebench run --data` shows which erasers keep "
            "something."
        )
    if keep_space and (eraser.cls.stores_rows or not fitted.same_space):
        fault = "stores training rows" if eraser.cls.stores_rows else "gives a new space"
        raise InputError(
            f"{eraser.label} {fault}, and was not saved. Leave out --keep-space, or see what "
            "`erasebench run --data` recommends with it."
        )
