"""Take the user's own data from Python objects: vectors, with one label for each row.

Beside the concept, each row may have a task label (what downstream models predict), a group (rows
that stay in one split), a split, and a value of `by` (the subgroup within which leakage is also
measured). `source.columns` holds these values themselves here, and not the names of columns.
"""

from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.concept import Concept, Kind, as_concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.model_file import Recipe
from erasebench.errors import InputError, unknown_name
from erasebench.formats.columns.labels import add_dimensions_as_attributes, read_labels
from erasebench.formats.own.checks import note_unlabelled, require_labels
from erasebench.formats.own.tables import SPLIT_NAMES, subgroups
from erasebench.formats.own.user_data import UserData
from erasebench.formats.readers.data_frames import frame_to_batch
from erasebench.limits import require_size
from erasebench.planning.data_source import DataSource, Labels

# The user's arguments that apply to plain vectors. All others need a table with named columns.
_USABLE_ARGUMENTS = {
    "concept",
    "kind",
    "task",
    "task_kind",
    "group",
    "split",
    "by",
    "goal",
    "finder",
}


def read_arrays(source: DataSource) -> UserData:
    """Check the vectors and their labels, and put them together as the user's data."""
    columns = source.columns
    X = _read_vectors(source)
    concept_name = str(getattr(columns.concept, "name", None) or "concept")
    concept = _read_concept(in_order_of(X, columns.concept), concept_name, columns.kind)

    task = None
    if columns.task is not None:
        task = _as_labels(in_order_of(X, columns.task), "task", columns.task_kind)
    splits = None
    if columns.split is not None:
        names = to_numpy(in_order_of(X, columns.split))
        splits = [SPLIT_NAMES.get(str(name).strip().lower(), name) for name in names]

    groups = in_order_of(X, columns.group)
    data = Data(X, {concept_name: concept}, task=task, groups=groups, splits=splits)
    require_size("X", *data.X.shape)
    if columns.by is not None:
        data.subgroups = _read_subgroups(in_order_of(X, columns.by), len(data.X))
    require_labels(concept, concept_name)
    note_unlabelled(concept, concept_name)
    # The recipe records the features' names, so that a saved eraser finds them in other data.
    recipe = Recipe(features=[str(name) for name in getattr(X, "columns", ())])
    return UserData(
        data=data, name="data", recipe=recipe, columns=columns, file_format=source.file_format
    )


def in_order_of(X: Any, other: Any) -> Any:
    """Return `other` in the row order of `X`, if both are pandas objects with the same index.

    As in pandas, rows with the same index label belong together. Anything else is left as it is.
    """
    pandas_types = pd.Series | pd.DataFrame
    if not (isinstance(X, pandas_types) and isinstance(other, pandas_types)):
        return other
    if len(X) == len(other) and other.index.is_unique and X.index.isin(other.index).all():
        return other.loc[X.index]
    return other


def without_columns(frame: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """Return the data frame without these columns. A name that it lacks is ignored."""
    return frame.drop(columns=[column for column in frame.columns if str(column) in names])


def _read_vectors(source: DataSource) -> Any:
    """Return the vectors without the ignored columns, and refuse arguments that need a table."""
    X = source.data
    ignored = source.columns.ignore
    unusable = source.as_arguments().keys() - _USABLE_ARGUMENTS
    if ignored and isinstance(X, pd.DataFrame):
        names = [str(column) for column in X.columns]
        for name in ignored:
            if name not in names:
                raise InputError(unknown_name("column", name, names))
        X = without_columns(X, ignored)
        unusable.remove("ignore")
    if unusable:
        raise InputError(
            f"{min(unusable)}= needs a file or a data frame, with its concept named as a column."
        )
    return X


def _read_concept(given: Labels, name: str, kind: Kind | None) -> Concept:
    """Return the given labels as a concept. A vector's dimensions may become its attributes.

    An attribute is a part of the concept whose leakage the audit also measures alone.
    """
    concept = _as_labels(given, name, kind)
    if concept.kind == "vector" and not concept.attributes:
        concept = concept[:]  # A copy, so that the caller's own Concept stays as it is.
        declared_kind = "vector" if isinstance(given, Concept) else kind
        add_dimensions_as_attributes(
            concept, declared_kind, are_named=isinstance(given, pd.DataFrame)
        )
    return concept


def _as_labels(given: Labels, name: str, kind: Kind | None) -> Concept:
    """Return a concept's or a task's labels in the form that erasers get.

    Text is read as in a file: spellings are merged, and several columns form their combinations.
    `name` is what messages call the labels, and `kind` is the kind that the user stated, if any.
    """
    if isinstance(given, Concept):
        if kind not in (None, given.kind):
            raise InputError(
                f"The {name} is a {given.kind} Concept, not {kind}. Leave out its kind."
            )
        return given
    values = np.array(given, object) if isinstance(given, list | tuple) else to_numpy(given)
    has_text = values.dtype.kind in "OU" and any(isinstance(value, str) for value in values.flat)
    has_categories = isinstance(given, pd.DataFrame) and "category" in map(str, given.dtypes)
    if not (has_text or has_categories) or values.ndim not in (1, 2):
        return as_concept(given, kind)
    frame = pd.DataFrame(given if isinstance(given, pd.DataFrame | pd.Series) else values)
    if frame.shape[1] == 1:
        frame = frame.set_axis([name], axis=1)
    batch = frame_to_batch(frame)
    return read_labels(batch, batch.names, kind)


def _read_subgroups(by: Labels, row_count: int) -> Array:
    """Return each row's subgroup as text, from a value for each row."""
    if isinstance(by, str):
        raise InputError("by= names a column, but the concept does not. Give a value for each row.")
    values = pd.Series(to_numpy(by).ravel(), dtype=object)
    if len(values) != row_count:
        raise InputError(f"X has {row_count} rows, but by has {len(values)}.")
    return subgroups(frame_to_batch(values.to_frame("by")), "by")
