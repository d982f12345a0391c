"""`fit`: fit one eraser on the training rows, audit it on the others, and save both."""

from dataclasses import replace
from pathlib import Path

from erasebench.errors import InputError
from erasebench.evaluation.running import cell_conditions
from erasebench.files import require_not_input, require_writable
from erasebench.limits import require_room_for_cell
from erasebench.planning.request import Request
from erasebench.ranking.recommending import space_advice
from erasebench.results.audit import Audit
from erasebench.workflows.audit import audit_cell, audit_fit, split_key, stages_for, training_rows
from erasebench.workflows.preparing import prepare


def fit(request: Request, model: Path) -> Audit:
    """With the splits and seeds of `run`, but the eraser's own defaults in place of a profile's."""
    require_not_input(model, [request.data, request.columns.labels, *request.plugin_files])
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
    train = training_rows(own, cell.seed, cell.settings.protocol)
    require_room_for_cell(own.name, len(train), own.data.X.shape[1])
    with cell_conditions(cell):
        fitted = stages.fit(train)
    audit, guide, recipe = audit_fit(stages, fitted)[0], cell.method.guide, own.recipe
    guided = f" and any unlabelled, via {guide.finder.label}" if guide else ""
    audit.notes += [
        f"It was fitted on {len(train):,} rows{guided}.",
        space_advice(fitted.same_space),
    ]
    recipe.split = split_key(own, train)
    is_named = len(recipe.features) == own.data.X.shape[1] and not recipe.encoder
    columns = recipe.features if is_named else None
    vars(fitted.method).update(_columns=columns, _recipe=recipe, audit_=audit.as_dict())
    fitted.method.save(model)
    return audit
