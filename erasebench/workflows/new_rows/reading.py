"""Decide how new rows are read: as the flags say, or else as at the eraser's fit.

The features are found as `apply` finds them, so that the audit is of the vectors that it would
write. A *role* is what another column is for, such as the concept or the groups. An empty name, as
in `--group ''`, says that no column has a role which the fit gave to one.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, ReadOptions
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.names import normalise_column_name
from erasebench.formats.own.fitted_input import FittedInput
from erasebench.formats.own.label_file import read_label_file
from erasebench.formats.own.reader import with_labels_as_names
from erasebench.formats.readers.data_frames import frame_to_batch
from erasebench.formats.readers.dispatch import read_batches
from erasebench.log import divert_notes, log
from erasebench.planning.argument_types import as_tuple
from erasebench.planning.data_source import Columns, DataSource, Labels, TextEncoding
from erasebench.workflows.eraser_input import encoder_of, feature_columns, options_as_at_fit
from erasebench.workflows.new_rows.record import FitRecord, is_given_by_name

# The roles without which an audit could pass wrongly, by their flags, and what each gives.
_GUARDING_ROLES = {"group": "groups", "by": "subgroups"}


def source_as_at_fit(source: DataSource, fit: FitRecord) -> tuple[DataSource, FittedInput | None]:
    """Return the request with the fit's choices filled in, and for a table its fixed features."""
    if source.finder or source.concept_terms:
        raise InputError(
            "A check of new rows needs their labels. Leave out --finder and --concept-terms, and "
            "name the labels with --concept."
        )
    source = with_labels_as_names(source)
    concept = source.columns.concept
    is_table = isinstance(source.data, Path | pd.DataFrame)
    if is_table and (concept is None or is_given_by_name(concept)):
        return _table_as_at_fit(source, fit)
    return _arrays_as_at_fit(source, fit), None


def _arrays_as_at_fit(source: DataSource, fit: FitRecord) -> DataSource:
    """Return the request for vectors that come with a label for each row."""
    columns = source.columns
    for flag, meaning in _GUARDING_ROLES.items():
        if getattr(fit.roles, flag) is not None and getattr(columns, flag) is None:
            raise InputError(
                f"{fit.name} was audited with {meaning}. Give those of the new rows as {flag}=, or "
                f'{flag}="" if they have none.'
            )
    data = source.data
    if isinstance(data, pd.DataFrame) and fit.recipe.features and not fit.recipe.encoder:
        data = data.rename(columns=str)
        data = data[frame_to_batch(data.head(1)).find(fit.recipe.columns)]
        columns = replace(columns, ignore=())
    return replace(source, data=data, columns=_with_kinds(columns, fit))


def _table_as_at_fit(source: DataSource, fit: FitRecord) -> tuple[DataSource, FittedInput]:
    """Return the request for a file or a data frame, and the features that the fit fixes."""
    recipe = fit.recipe
    _require_same_encoding(source.text_encoding, fit)
    encoder = encoder_of(recipe, source.text_encoding)
    if source.columns.text and not encoder:
        raise InputError("This eraser was fitted on vectors, not on text. Leave out --text.")
    options = options_as_at_fit(source.data, source.file_format, recipe)
    with divert_notes():  # The file is read again in full, and its notes are shown then.
        first = next(read_batches(source.data, options))
        label_batches = [first, *_label_file(source, fit, options)]
    columns = _with_kinds(_with_roles(source.columns, fit, label_batches), fit)

    features = []
    if encoder:
        columns = replace(columns, text=columns.text or recipe.features[0])
        source = replace(source, text_encoding=replace(source.text_encoding, encoder=encoder.model))
    elif columns.features:
        features = first.matching(columns.features)
    else:
        has_role = first.matching(_names_with_a_role(columns), may_miss=True)
        not_features = replace(columns, ignore=(*columns.ignore, *has_role))
        features = feature_columns(first, recipe, not_features)
    categories = dict(zip(first.find(recipe.categories), recipe.categories.values(), strict=True))
    features = [name for name in features if name not in categories]
    _require_no_role(first, [*features, *categories], columns)
    dtype = recipe.dtype if fit.eraser.recipe else "float64"
    fitted = FittedInput(options, features, categories, dtype, encoder)
    return replace(source, columns=columns), fitted


def _require_same_encoding(requested: TextEncoding, fit: FitRecord) -> None:
    """Refuse a flag that would give the eraser other vectors than those it was fitted on."""
    for flag in ("pooling", "layer", "prompt"):
        if getattr(requested, flag) not in (None, getattr(fit.recipe, flag)):
            raise InputError(f"{fit.name} was not fitted with that --{flag}. Leave it out.")


def _label_file(source: DataSource, fit: FitRecord, options: ReadOptions) -> list[Batch]:
    """Return the rows of the file of --labels, or no batch if there is no such file."""
    if source.labels is None:
        return []
    names = as_tuple(source.columns.concept) or fit.recipe.concept
    return [read_label_file(source.labels, options.for_second_file(), names)]


def _with_roles(given: Columns, fit: FitRecord, batches: list[Batch]) -> Columns:
    """Return the columns with the fit's roles wherever no flag sets one.

    `batches` hold the columns that are at hand. A missing task is left out, since outcomes are
    often known only later, and it decides no verdict. Any other missing column is refused.
    """
    present = {normalise_column_name(name) for batch in batches for name in batch.names}
    file = batches[0].origin.file
    concept = as_tuple(given.concept)
    if not concept:
        concept = tuple(fit.recipe.concept)
        if not concept:
            raise InputError(f"{fit.name} records no column of labels. Name it with --concept.")
        for name in concept:
            if normalise_column_name(name) not in present:
                raise InputError(
                    f"{file} has no column {name!r}, which {fit.name} was fitted to erase. Add it, "
                    "give it in a file of --labels, or give its new name with --concept."
                )

    task = given.task
    if task is None and fit.recipe.task:
        [task] = fit.recipe.task
        if not any(_has_values(batch, task) for batch in batches):
            log.info(f"{file} has no values of {task}, so the task is not measured.")
            task = None
    return replace(
        given,
        concept=concept,
        task=task,
        group=_guarding_role("group", given.group, fit, present),
        by=_guarding_role("by", given.by, fit, present),
    )


def _has_values(batch: Batch, name: str) -> bool:
    """Return whether the batch has a column of this name with any field that is not empty."""
    names = batch.matching([name], may_miss=True)
    return any(any(column_as_text(batch, name).to_pylist()) for name in names)


def _guarding_role(flag: str, given: Labels, fit: FitRecord, present: Collection[str]) -> Labels:
    """Return the given column of groups or subgroups, or else the fit's, which must be present."""
    remembered: str | None = getattr(fit.roles, flag)
    if given is not None or remembered is None:
        return given
    if remembered and normalise_column_name(remembered) in present:
        return remembered
    lacking = f"the column {remembered!r}, which these rows lack" if remembered else "Python"
    raise InputError(
        f"{fit.name} was audited with {_GUARDING_ROLES[flag]} from {lacking}. Name their column "
        f"with --{flag}, or give --{flag} '' if the new rows have none."
    )


def _with_kinds(columns: Columns, fit: FitRecord) -> Columns:
    """Return the columns with the fit's kinds of labels, and without the roles that are empty."""
    task = _unless_empty(columns.task)
    task_kind = columns.task_kind
    if task is not None and fit.is_its_task(task):
        task_kind = task_kind or fit.roles.task_kind
    return replace(
        columns,
        kind=fit.kind_for(columns),
        task=task,
        task_kind=task_kind,
        group=_unless_empty(columns.group),
        by=_unless_empty(columns.by),
    )


def _unless_empty(labels: Labels) -> Labels:
    """Return None for an empty name, and any other name or labels as they are."""
    return None if isinstance(labels, str) and not labels else labels


def _require_no_role(first: Batch, features: list[str], columns: Columns) -> None:
    """Refuse a role for one of the eraser's features, or a flag that leaves one out."""
    for name in first.matching([*_names_with_a_role(columns), *columns.left_out], may_miss=True):
        if name in features:
            raise InputError(
                f"{name!r} is a feature of the eraser, so it can be neither left out nor given "
                "another use. Copy it under another name to use it as labels."
            )


def _names_with_a_role(columns: Columns) -> list[str]:
    """Return the names of the columns with a role. Labels in place of a name are refused later."""
    roles = (*columns.concept, columns.task, columns.group, columns.split)
    return [name for name in roles if isinstance(name, str)]
