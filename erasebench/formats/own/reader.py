"""Read the user's own data in whichever form it comes: a table with named columns, or arrays."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path

import pandas as pd

from erasebench.errors import InputError
from erasebench.formats.own.arrays import read_arrays
from erasebench.formats.own.fitted_input import FittedInput
from erasebench.formats.own.tables import read_table
from erasebench.formats.own.user_data import UserData
from erasebench.log import divert_notes, warn
from erasebench.planning.argument_types import as_tuple
from erasebench.planning.data_source import DataSource, Labels


def read_data(
    source: DataSource,
    fitted: FittedInput | None = None,
    *,
    is_guided: bool = False,
    task_pairs_rows: bool = False,
) -> UserData:
    """Read a file or a data frame by its columns' names, or take vectors with a label per row.

    Args:
        fitted: the features of a table that a saved eraser is to erase.
        is_guided: a finder, a method that estimates the concept from few labels or none, will
            supply the concept. So the data need not have one.
        task_pairs_rows: the task says which rows belong together, and may hold any number of ids.
    """
    source = with_labels_as_names(source)
    columns = source.columns
    if task_pairs_rows and not columns.task_kind:
        columns = replace(columns, task_kind="categorical")
    if hasattr(source.data, "obsm"):
        raise InputError(
            "For AnnData, give the path of its .h5ad file; or adata.obsm[KEY], with columns of "
            "adata.obs as the labels."
        )
    if columns.concept is None and not is_guided:
        raise InputError("Give the labels to erase as concept=.")
    if not _names_its_columns(source):
        with divert_notes(to=warn):  # What would only be logged for a file becomes a warning.
            return read_arrays(replace(source, columns=columns))

    concept_names = as_tuple(columns.concept)
    roles = (*concept_names, columns.task, columns.group, columns.split, columns.by)
    is_table = isinstance(source.data, Path | pd.DataFrame)
    if not is_table or not all(isinstance(role, str | None) for role in roles):
        raise InputError(
            "Give a file or a data frame with the names of its columns, or vectors with one "
            "label per row, but no mixture of the two."
        )
    source = replace(source, columns=replace(columns, concept=concept_names))
    return read_table(source, fitted, is_guided=is_guided, task_pairs_rows=task_pairs_rows)


def with_labels_as_names(source: DataSource) -> DataSource:
    """Return the source with each role that is a data frame's numbered column given as text."""
    if not isinstance(source.data, pd.DataFrame):
        return source

    def as_name(role: Labels) -> Labels:
        """Return one whole number, which cannot be a label for each row, as a column's name."""
        return str(role) if isinstance(role, Integral) else role

    given = source.columns
    columns = replace(
        given,
        concept=as_name(given.concept),
        task=as_name(given.task),
        group=as_name(given.group),
        split=as_name(given.split),
        by=as_name(given.by),
    )
    return replace(source, columns=columns)


def _names_its_columns(source: DataSource) -> bool:
    """Return whether the concept is given by names of columns, and not as a label for each row."""
    if isinstance(source.data, Path) or isinstance(source.columns.concept, str):
        return True
    if not isinstance(source.data, pd.DataFrame):
        return False
    names = as_tuple(source.columns.concept)
    # A list with a text for every row holds labels.
    return len(names) < len(source.data) and all(isinstance(name, str) for name in names)
