"""Fit one eraser on the training rows, and audit it on the others."""

from typing import Any

from erasebench.contracts.affine import is_same_space
from erasebench.contracts.batches import erase_shuffled, recheck
from erasebench.contracts.eraser import Eraser
from erasebench.errors import InputError, Note
from erasebench.evaluation.eraser_stages import cell_conditions, fit_eraser, test_seed
from erasebench.evaluation.survey import require_fitting_eraser
from erasebench.formats.own.sources import Own
from erasebench.limits import require_room_for_cell
from erasebench.planning.suite import Suite
from erasebench.protocol.split import split_rows
from erasebench.ranking.recommending import space_advice
from erasebench.registry import Registry
from erasebench.text.entries import Entry
from erasebench.workflows.audit import Audit, audit_cell, audit_vectors


def fit_and_audit(
    own: Own,
    suite: Suite,
    entry: Entry,
    registry: Registry,
    warn: Note,
    **choices: Any,
) -> tuple[Eraser, Audit]:
    """With the splits and seeds of `run`, but the eraser's own defaults in place of a profile's."""
    profiles = {
        name: profile and profile.model_copy(update={"erasers": {}})
        for name, profile in suite.profiles.items()
    }
    suite = suite.model_copy(update={"profiles": profiles})
    cell, loaded = audit_cell(own, suite, registry, warn, erasers=[entry], **choices)
    for each in (cell.eraser, *([cell.guide.finder] if cell.guide else [])):
        if each.cls.needs_task and own.data.task is None:
            raise InputError(f"{each.cls.name} fits on task labels. Name their column with --task.")
    require_fitting_eraser(cell, loaded)
    # The audit may sample its rows. The eraser gets every training row.
    train = split_rows(own.data, own.concept, cell.dataset.cls.name, cell.seed).train
    require_room_for_cell(own.name, len(train), own.data.X.shape[1])
    split = loaded.split(cell)
    rows = split.rows
    X, concept = own.data.X[rows], own.concept[rows]
    with cell_conditions(cell):
        eraser, _ = fit_eraser(cell, loaded, train)
        Z = erase_shuffled(eraser, X, concept, test_seed(cell))
        recheck(eraser, X, concept, Z, test_seed(cell))
    guided = f" and any unlabelled, via {cell.guide.finder.label}" if cell.guide else ""
    audit = audit_vectors(cell, loaded, split, Z)
    audit.notes += [
        f"It was fitted on {len(train):,} rows{guided}.",
        space_advice(is_same_space(X, Z)),
    ]
    is_named = own.recipe and len(own.recipe.features) == X.shape[1] and not own.recipe.encoder
    columns = own.recipe.features if own.recipe and is_named else None
    vars(eraser).update(_columns=columns, _recipe=own.recipe, audit_=audit.as_dict())
    return eraser, audit
