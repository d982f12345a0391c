"""`fit`: fit one eraser on the train rows, audit it on the others, and save both.

With a limit on leakage, a search chooses the eraser first, and it is saved only if it passes.

A *cell* is one eraser on one dataset with one seed. `stages` holds the cell with its data and
split, and `fitted` holds the fitted eraser and its output. A *profile* sets the size of a run, and
may shorten an eraser's training. A row is *ordinary* unless it has a wild value, which lies far
from the rest of its column. Only ordinary rows are fitted on.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from erasebench.arrays import Array
from erasebench.contracts.eraser import holds_training_rows
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError, LimitNotMet
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.job_runner import cell_conditions
from erasebench.evaluation.stages import Fit
from erasebench.files import require_not_input, require_writable
from erasebench.formats.own.user_data import UserData
from erasebench.limits import require_room_for_cell
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Hardware, Selection
from erasebench.ranking.gate import Verdict, judge
from erasebench.ranking.recommendation import oracle_advice, space_advice
from erasebench.results.audit import Audit
from erasebench.text.wording import format_list
from erasebench.workflows.audit_fit import audit_cell, audit_fit, stages_for
from erasebench.workflows.copied_columns import columns_that_apply_copies
from erasebench.workflows.report import Report, describe_removal
from erasebench.workflows.saved_split import split_key
from erasebench.workflows.search.search import choose_eraser
from erasebench.workflows.setup import Setup, prepare, train_rows
from erasebench.workflows.tune.published import with_published_setting
from erasebench.workflows.usable_fit import makes_all_rows_equal, obstacle_to_keeping_space

# The means and standard deviations that the saved eraser records come from so many rows.
_ROWS_FOR_MOMENTS = 5000


class FittedEraser(NamedTuple):
    """What `fit` makes: an eraser that is ready to use, and its audit."""

    eraser: SavedEraser
    #: The eraser's name with the parameters that the user or the search gave it.
    label: str
    audit: Audit
    verdict: Verdict


def fit(
    source: DataSource,
    selection: Selection,
    hardware: Hardware,
    *,
    out: Path | None,
    tuned_on: str | None = None,
    keep_space: bool = False,
    report: Report | None = None,
) -> FittedEraser:
    """Fit the selection's one eraser on the user's data, or the one that a search finds.

    The split and the seeds are those of `run`. But the eraser has its own default settings in place
    of a profile's budgets, and gets every train row. If the selection has a limit on leakage that
    is not shown to be met, nothing is written, and `LimitNotMet` is raised.

    Args:
        out: the file to save the eraser in, if it is to be saved.
        tuned_on: a dataset whose published search chooses the eraser's parameters.
        keep_space: refuse an eraser whose output leaves the input's space, or that stores rows.
        report: where to write a report for others to read.
    """
    if not selection.erasers and selection.max_leakage is None:
        raise InputError(
            "Name an eraser with --eraser, or let fit find one with a limit such as "
            "--max-leakage 0.1."
        )
    if tuned_on is not None:
        selection = with_published_setting(selection, tuned_on)
    if out:
        require_not_input(out, [*source.files, *selection.plugin_files])
    if report:
        report.require_usable(*source.files, out)
    setup = prepare(selection, hardware, source)
    if out:
        require_writable(out.parent)
    user_data = setup.user_data
    assert user_data is not None

    cell = _cell_without_budgets(setup)
    _require_task_if_needed(cell, user_data)
    stages = stages_for(cell)
    train = train_rows(user_data, cell.seed)
    require_room_for_cell(user_data.name, len(train), user_data.data.X.shape[1])
    notes = []
    if selection.max_leakage is not None:
        named = cell.method if selection.erasers else None
        choice = choose_eraser(setup, named, len(stages.split.test), keep_space=keep_space)
        log.info(f"Fitting {choice.eraser.label} again, for one audit on the test rows.")
        cell = replace(cell, method=choice.eraser)
        stages = stages_for(cell)
        notes.append(choice.note)

    with cell_conditions(cell):
        fitted = stages.fit(train)
    _require_something_left(stages, fitted, user_data)
    if keep_space:
        _require_same_space(cell, fitted)
    notes += _notes_on_fit(stages, fitted, user_data, train)
    audit = audit_fit(setup, stages, fitted, columns_that_apply_copies(user_data))
    audit = audit.with_notes(*notes)
    verdict = judge(audit, selection.max_leakage, prove=selection.prove)
    record = audit.as_dict() | verdict.as_dict()
    if verdict.exit_status:
        raise LimitNotMet(_failure_on_test_rows(cell, verdict), record)

    eraser = _ready_to_save(stages, fitted, user_data, train, record)
    if out:
        eraser.save(out)
    if report:
        files = {"Data": source.data, "Labels": source.labels, "Eraser": out}
        what_was_done = [describe_removal(user_data, cell.method), *notes]
        report.write(audit, user_data, files, what_was_done, verdict, erasure=(stages, fitted))
    return FittedEraser(eraser, cell.method.label, audit, verdict)


def _require_task_if_needed(cell: Cell, user_data: UserData) -> None:
    """Refuse an eraser, or a finder that guides it, that needs a task which the data lacks."""
    for component in cell.method.with_attackers_and_guide():
        if component.cls.needs_task and user_data.data.task is None:
            name = component.cls.name
            raise InputError(f"{name} fits on task labels. Name their column with --task.")


def _failure_on_test_rows(cell: Cell, verdict: Verdict) -> str:
    """Return the message for an eraser that passed in the search, and not in its final audit."""
    return (
        f"{verdict} That is the audit of {cell.method.label} on the test rows, after it had passed "
        "on others. Ask for a slightly lower limit, or give more rows. To try seeds until one "
        "passes would prove nothing."
    )


def _cell_without_budgets(setup: Setup) -> Cell:
    """Return the eraser's cell, without the reduced training budgets that the profile would set."""
    name = setup.selection.profile
    profile = setup.suite.profile(name).model_copy(update={"erasers": {}})
    suite = setup.suite.model_copy(update={"profiles": {name: profile}})
    return audit_cell(replace(setup, suite=suite))


def _ready_to_save(
    stages: EraserStages, fitted: Fit, user_data: UserData, train: Array, audit: dict[str, Any]
) -> SavedEraser:
    """Return the fitted eraser with its audit, and with the recipe by which `apply` reads files."""
    recipe = user_data.recipe
    ordinary_train = train[stages.is_ordinary[train]]
    sample = user_data.data.X[ordinary_train[:_ROWS_FOR_MOMENTS]].astype(float)
    recipe.moments = (sample.mean(axis=0).tolist(), sample.std(axis=0).tolist())
    recipe.split = split_key(user_data, train)
    eraser: SavedEraser = fitted.method
    keeps_space = stages.stays_in_space(eraser, fitted.output[ERASED])
    return eraser.with_recipe(recipe, audit, keeps_space=keeps_space)


def _notes_on_fit(
    stages: EraserStages, fitted: Fit, user_data: UserData, train: Array
) -> list[str]:
    """Return sentences on how the eraser was fitted, and on what its user must know."""
    method = stages.cell.method
    rows_text = f"{stages.is_ordinary[train].sum():,} rows"
    if method.guide:  # The eraser got a finder's estimates of the concept, and not the labels.
        rows_text += f" and any unlabelled, via {method.guide.finder.label}"
    notes = [f"It was fitted on {rows_text}."]
    wild_count = int((~stages.is_ordinary).sum())
    if wild_count:
        notes.append(f"Rows with a wild value, which only the attackers got: {wild_count:,}.")
    notes.append(_retraining_advice(stages, fitted, user_data))
    if stages.keeps_unit_length:
        notes.append("The vectors have length 1, and the erased ones are scaled to that too.")
    if holds_training_rows(fitted.method.eraser):
        notes.append("Its file holds training rows, so treat it as you treat the data.")
    return notes + oracle_advice(method.cls.needs_concept, method.cls.new_class)


def _retraining_advice(stages: EraserStages, fitted: Fit, user_data: UserData) -> str:
    """Return a sentence on whether downstream models can take the output without retraining.

    If the output keeps the input's columns but changes some of them too much, the sentence names
    them.
    """
    Z = fitted.output[ERASED]
    if fitted.same_space or not stages.stays_in_space(fitted.method, Z):
        return space_advice(fitted.same_space)
    names = user_data.recipe.columns
    is_named = len(names) == Z.shape[1]
    changed = [
        names[index] if is_named else str(index) for index in stages.distorted_column_indices(Z)
    ]
    return (
        "Its output has the input's columns, but downstream models need retraining on it, since "
        f"it changes these by more than their own spread: {format_list(changed)}."
    )


def _require_something_left(stages: EraserStages, fitted: Fit, user_data: UserData) -> None:
    """Refuse an eraser that maps all rows to the same vector."""
    method = stages.cell.method
    if not makes_all_rows_equal(stages, fitted):
        return

    message = f"{method.label} makes all rows equal, and was not saved."
    class_count = len(user_data.concept.classes)
    width = user_data.data.X.shape[1]
    if class_count > width:
        message += (
            f" A linear eraser must remove {class_count - 1} directions to hide {class_count} "
            f"classes, and the data has {width}. Merge classes, or choose a non-linear one."
        )
    raise InputError(f"{message} `erasebench run --data` shows which erasers keep something.")


def _require_same_space(cell: Cell, fitted: Fit) -> None:
    """Refuse an eraser that stores train rows, or whose output existing models cannot read."""
    drawback = obstacle_to_keeping_space(fitted)
    if drawback:
        raise InputError(
            f"{cell.method.label} {drawback}, and was not saved. Leave out --keep-space, or see "
            "what `erasebench run --data` recommends with it."
        )
