"""Decide which columns `apply` leaves out of the erased file, as they would give the concept away.

A `Recipe` is a saved eraser's record of the file that it was fitted on: which columns were the
features, the concept, the task and the others. A `Batch` is a table of some rows of a file.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.model_file import Recipe
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.hidden_vectors import may_hide_vectors
from erasebench.formats.columns.values import (
    column_as_numbers,
    column_as_text,
    holds_single_values,
    is_number,
)
from erasebench.formats.columns.vectors import holds_vectors
from erasebench.formats.copies import COPY_CORRELATION, centred_unit_columns
from erasebench.formats.names import normalise_text
from erasebench.formats.own.vectors import kept_by_name
from erasebench.formats.readers.anndata_files import UNSTRUCTURED_PART
from erasebench.log import log
from erasebench.planning.data_source import Columns
from erasebench.text.wording import format_list

# Columns are compared with the features on this many rows.
_COMPARED_ROWS = 500
# With fewer rows than this, columns correlate by chance.
_FEWEST_CORRELATED_ROWS = 10
# Many columns have these values, whatever they are about.
_COMMON_CLASSES = {"yes", "no", "y", "n", "true", "false"}
_MOST_LISTED_COLUMNS = 20


class UnwrittenColumns(NamedTuple):
    """The columns and arrays that `apply` leaves out, and what the user is to be told."""

    names: set[str]
    #: Those that the user did not drop, each with the reason.
    withheld: dict[str, str]
    #: The columns that are written, although the fit did not have them.
    unaudited: list[str]


def choose_unwritten_columns(
    eraser: SavedEraser, batch: Batch, replaced: Sequence[str], X: Array, given: Columns
) -> UnwrittenColumns:
    """Return the columns that are not written: those dropped, and those that would leak.

    Args:
        batch: the file's first rows, whose vectors are `X`.
        replaced: the columns whose place the erased vectors take.
        given: this call's --keep and --drop, which override those of the fit.
    """
    recipe = eraser.recipe_or_default()
    dropped_now = set(batch.matching(given.drop))
    dropped = dropped_now | set(batch.matching(recipe.dropped, may_miss=True))
    for name in replaced:
        if name in dropped:
            raise InputError(f"{name!r} is a feature of the eraser, and so cannot be dropped.")

    others = batch.without(replaced)
    kept = {*recipe.kept, *others.matching(recipe.kept, may_miss=True)} - dropped_now
    kept.update(kept_by_name(batch, given.keep, replaced))
    if not is_for_hiding(eraser):
        return UnwrittenColumns(dropped - kept, withheld={}, unaudited=[])

    reasons = reasons_to_withhold(eraser, recipe, others, X)
    withheld = {name: why for name, why in reasons.items() if name not in kept | dropped}
    accounted_for = {*others.matching(recipe.others, may_miss=True), *withheld, *dropped, *kept}
    unaudited = [name for name in others.names if name not in accounted_for]
    return UnwrittenColumns({*withheld, *dropped} - kept, withheld, unaudited)


def is_for_hiding(eraser: SavedEraser) -> bool:
    """Return whether an eraser was fitted to hide its concept, and not with `--goal match`.

    The stored audit shows the goal. It lists `score_factors` only if the score is a product of
    metrics, as it is for matching rows.
    """
    return not _stored_audit(eraser).get("score_factors")


def reasons_to_withhold(
    eraser: SavedEraser, recipe: Recipe, first_batch: Batch, X: Array
) -> dict[str, str]:
    """Return the columns and arrays that must not be written, each with the first reason why.

    `first_batch` holds the file's first rows without the features, and `X` holds their vectors.
    """
    audit = _stored_audit(eraser)
    known_to_leak = [*audit.get("leaking_columns", ()), *audit.get("withheld_columns", ())]
    concept_columns = recipe.concept
    if not concept_columns and eraser.input_record.concept_column:
        concept_columns = [eraser.input_record.concept_column]

    names_by_reason = {
        "the concept": [
            *first_batch.matching(concept_columns, may_miss=True),
            *_new_columns_of_class_names(eraser, recipe, first_batch),
        ],
        **unerased_forms(recipe, first_batch, X),
        "found by `fit` to give the concept away": first_batch.matching(
            known_to_leak, may_miss=True
        ),
    }
    origin = first_batch.origin
    if origin.obsm:  # An AnnData file holds the unerased vectors, further arrays, and free notes.
        names_by_reason["not erased"] = [origin.obsm, *origin.unread_arrays, UNSTRUCTURED_PART]

    reason_by_name: dict[str, str] = {}
    for reason, names in names_by_reason.items():
        for name in names:
            reason_by_name.setdefault(name, reason)
    return reason_by_name


def unerased_forms(recipe: Recipe, batch: Batch, X: Array) -> dict[str, list[str]]:
    """Return the columns that hold the unerased input once more, grouped by the form it takes.

    `batch` holds the columns beside the features, and `X` holds the vectors of the same rows. The
    task's column is never returned.
    """
    task_columns = set(batch.matching(recipe.task, may_miss=True))
    names = [name for name in batch.names if name not in task_columns]
    sample = batch.take(np.arange(min(len(X), _COMPARED_ROWS)))
    vector_columns = [
        name for name in names if holds_vectors(sample, name) or may_hide_vectors(sample, name)
    ]
    scalar_columns = [
        name for name in names if name not in vector_columns and holds_single_values(batch, name)
    ]
    return {
        "the encoded text": list(_encoded_text_columns(recipe, sample, scalar_columns)),
        "vectors that are not erased": vector_columns,
        "copies of features": list(_copies_of_features(sample, scalar_columns, X[:_COMPARED_ROWS])),
    }


def log_withheld_columns(withheld: Mapping[str, str], unaudited: Sequence[str]) -> None:
    """Tell the user which columns are left out and why, and which are copied without an audit.

    `withheld` maps the name of each column that is left out to the reason.
    """
    for reason in dict.fromkeys(withheld.values()):
        names = [name for name in withheld if withheld[name] == reason]
        log.info(f"Left out ({reason}): {format_list(names, _MOST_LISTED_COLUMNS)}.")
    if withheld:
        log.info("--keep NAME writes any of these all the same.")
    if unaudited:
        log.info(
            "These columns are copied, and no audit has seen them: "
            f"{format_list(unaudited, _MOST_LISTED_COLUMNS)}. `erasebench audit --erased` checks "
            "the whole file."
        )


def _stored_audit(eraser: SavedEraser) -> Mapping[str, Any]:
    """Return the audit that `fit` saved with an eraser, or an empty mapping if there is none."""
    return eraser.audit_ or {}


def _new_columns_of_class_names(eraser: SavedEraser, recipe: Recipe, batch: Batch) -> Iterator[str]:
    """Yield the columns that the fit did not have, and whose values are the concept's classes.

    Such a column is the concept under another name. Classes that are numbers, or words such as
    "yes" and "no", prove nothing, so then no column is yielded.
    """
    classes = {normalise_text(str(name)) for name in eraser.concept_classes_}
    if classes <= _COMMON_CLASSES or all(is_number(name) for name in classes):
        return
    columns_at_fit = set(batch.matching(recipe.others, may_miss=True))
    for name in batch.names:
        if name in columns_at_fit or not holds_single_values(batch, name):
            continue
        distinct_texts = column_as_text(batch, name).unique().to_pylist()
        values = {normalise_text(text) for text in distinct_texts}
        values.discard("")
        if values and values <= classes:
            yield name


def _encoded_text_columns(recipe: Recipe, sample: Batch, names: Collection[str]) -> Iterator[str]:
    """Yield the column of text that the encoder reads, and any of `names` with the same texts."""
    if not recipe.encoder:
        return
    has_rows = sample.n_rows > 0
    for encoded in sample.matching(recipe.features, may_miss=True):
        yield encoded
        if not has_rows:  # Without rows, all columns would be equal.
            continue
        for name in names:
            if name == encoded:
                continue
            if column_as_text(sample, name).equals(column_as_text(sample, encoded)):
                yield name


def _copies_of_features(sample: Batch, names: Collection[str], X: Array) -> Iterator[str]:
    """Yield the columns among `names` that repeat a column of `X`, in any units."""
    if not len(X):
        return
    features = centred_unit_columns(X)
    for name in names:
        try:
            values = column_as_numbers(sample, name)[:, None]
        except InputError:  # A value such as 1,234 is ambiguous, but `apply` can still copy it.
            continue
        if not np.isfinite(values).all():
            continue
        if len(X) < _FEWEST_CORRELATED_ROWS:
            # Ask for equal values instead. Whole numbers can be equal by chance.
            has_fractions = (values % 1 != 0).any()
            is_copy = has_fractions and np.isclose(X, values, rtol=1e-4, atol=0).all(axis=0).any()
        else:
            correlations = centred_unit_columns(values).T @ features
            is_copy = np.abs(correlations).max() > COPY_CORRELATION
        if is_copy:
            yield name
