"""`audit`: measure how much of a concept can be read from the user's vectors, erased or not.

The rows are split into train, validation and test rows. Attackers learn to predict the concept from
the vectors, and are scored on the test rows. Throughout, `stages` holds the data and its split, and
a `Fit` holds an eraser's output. `user_data` is the user's data as it was read.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.stages import Fit
from erasebench.formats.own.erased_rows import ErasedSource, read_erased_rows
from erasebench.formats.own.user_data import UserData
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Hardware, Selection
from erasebench.ranking.gate import Verdict, judge
from erasebench.results.audit import Audit
from erasebench.workflows.audit_checks import look_like_train_rows
from erasebench.workflows.audit_fit import audit_cell, audit_fit, stages_for
from erasebench.workflows.copied_columns import CopiedColumns, columns_that_apply_copies
from erasebench.workflows.new_rows.audit import audit_new_rows
from erasebench.workflows.report import Report
from erasebench.workflows.saved_split import SavedSplit
from erasebench.workflows.setup import Setup, prepare

_SPLIT_NOTE = (
    "If the eraser was fitted on any of these rows, the audit holds only with the split of that "
    "fit. Give its file with --model, and the rows, --concept and --group of `erasebench fit`; or "
    "a --split column."
)
_LOOK_LIKE_TRAIN_ROWS = (
    "look like the eraser's train rows: over all of them, their correlation with the "
    "concept is far below chance. Leakage can then read too high or too low. Audit rows that it "
    "never saw; or use `erasebench fit`, which keeps some back, and give its file as --model."
)


def audit(
    source: DataSource,
    selection: Selection,
    hardware: Hardware,
    *,
    erased: ErasedSource | None = None,
    model: Path | SavedEraser | None = None,
    prove: bool | None = None,
    report: Report | None = None,
) -> tuple[Audit, Verdict]:
    """Audit the user's data, or the same rows after they were erased elsewhere.

    Return the audit, and the verdict on it under any limit.

    Args:
        erased: the erased form of the rows. With it, the audit also measures retention.
        model: the saved eraser that made `erased`. The rows are then split as for its fit.
            Without `erased`, the rows are new ones, and it erases them here.
        prove: whether the limit must be met by an upper bound. None leaves that to a `model`
            that erases new rows, and otherwise means no.
        report: where to write a report for others to read.
    """
    if model is not None and erased is None:
        return audit_new_rows(model, source, selection, hardware, prove=prove, report=report)
    selection = replace(selection, prove=bool(prove))
    if "concept" in source.as_arguments() and (source.finder or source.concept_terms):
        raise InputError("Audit either the labels of --concept or a discovered concept, not both.")
    saved_split = None
    if model is not None:
        saved_split = SavedSplit.of(model)
        selection = _with_seed_of_fit(selection, saved_split)
        source = _read_as_for_fit(source, saved_split)
    erased_data = erased.data if erased else None
    if report:
        report.require_usable(*source.files, erased_data, model)

    setup = prepare(selection, hardware, source)
    assert setup.user_data is not None
    if erased is None:
        result, stages = _audit_as_it_is(setup, setup.user_data)
        fit = None
        what_was_done = "Nothing. The data was audited as it is."
    else:
        Z, other_columns = read_erased_rows(erased, source.data, setup.user_data)
        copied = None if other_columns is None else CopiedColumns(other_columns)
        result, stages, fit = _audit_erased(
            setup, setup.user_data, Z, copied=copied, saved_split=saved_split
        )
        what_was_done = "The erased file was made beforehand. This audit compared it with the data."

    verdict = judge(result, selection.max_leakage, prove=selection.prove)
    if report:
        files = {
            "Data": source.data,
            "Labels": source.labels,
            "Erased": erased_data,
            "Eraser": model,
        }
        report.write(
            result,
            setup.user_data,
            files,
            method=[what_was_done],
            verdict=verdict,
            erasure=(stages, fit),
        )
    return result, verdict


def _audit_as_it_is(setup: Setup, user_data: UserData) -> tuple[Audit, EraserStages]:
    """Audit the user's vectors. Return the audit, and the stages that hold the split."""
    copied = columns_that_apply_copies(user_data)
    stages = stages_for(audit_cell(setup))
    result = audit_fit(setup, stages, fit=None, copied=copied)
    if look_like_train_rows(user_data.data.X, user_data.concept):
        result = result.with_warnings(
            f"If these vectors were erased, then the rows {_LOOK_LIKE_TRAIN_ROWS}"
        )
    return result, stages


def _audit_erased(
    setup: Setup,
    user_data: UserData,
    Z: Array,
    copied: CopiedColumns | None,
    saved_split: SavedSplit | None,
) -> tuple[Audit, EraserStages, Fit]:
    """Audit the erased vectors `Z`. Return the audit, the stages, and `Z` in the form of a fit.

    `copied` holds the erased file's other columns, if it has any.
    """
    if saved_split:
        saved_split.require_same(user_data)
    stages = stages_for(audit_cell(setup))
    fit = Fit({ERASED: Z[stages.split.rows]})
    X = user_data.data.X

    # A doubt is a warning that keeps any limit on leakage from being met.
    doubts = []
    # Data that is balanced by design has no correlation before the erasure either.
    if (
        not saved_split
        and look_like_train_rows(Z, user_data.concept)
        and not look_like_train_rows(X, user_data.concept)
    ):
        doubts.append(f"The rows {_LOOK_LIKE_TRAIN_ROWS}")
    result = audit_fit(setup, stages, fit, copied, doubts)

    if Z.shape == X.shape and np.allclose(Z, X, rtol=1e-6, atol=0):
        result = result.with_warnings(_nothing_erased_warning(copied))
    if saved_split:
        result = result.with_notes(
            f"The rows were split as for the fit of {saved_split.name}, with seed "
            f"{saved_split.seed}."
        )
    elif user_data.columns.split is None:
        result = result.with_notes(_SPLIT_NOTE)
    return result, stages, fit


def _nothing_erased_warning(copied: CopiedColumns | None) -> str:
    """Return the warning that the erased vectors equal the original ones, with the likely cause."""
    warning = "The erased vectors are identical to the original ones, so nothing was erased."
    if copied and copied.batch.origin.obsm:
        return f"{warning} If they are in another entry of obsm, name it with --erased-obsm KEY."
    return f"{warning} Check that --erased is the eraser's output."


def _with_seed_of_fit(selection: Selection, saved: SavedSplit) -> Selection:
    """Return the selection with the seed of the saved eraser's split, and refuse any other."""
    if selection.first_seed not in (0, saved.seed):  # 0 is the default, so it may mean no choice.
        raise InputError(f"{saved.name} was fitted with seed {saved.seed}. Leave out --seed.")
    return replace(selection, first_seed=saved.seed)


def _read_as_for_fit(source: DataSource, saved: SavedSplit) -> DataSource:
    """Return the request, with the saved eraser's way of reading data wherever no flag sets one."""
    recipe = saved.recipe
    columns = source.columns
    if recipe.categories:
        columns = replace(columns, encode_categories=True)
    file_format = replace(source.file_format, obsm=source.file_format.obsm or recipe.obsm)
    encoding = source.text_encoding
    if recipe.encoder and encoding.encoder:
        encoding = replace(
            encoding,
            pooling=encoding.pooling or recipe.pooling,
            layer=recipe.layer if encoding.layer is None else encoding.layer,
            prompt=recipe.prompt if encoding.prompt is None else encoding.prompt,
        )
    return replace(source, columns=columns, file_format=file_format, text_encoding=encoding)
