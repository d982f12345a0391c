"""Read columns of labels as a concept or a task, and tell the user of every choice made.

The task is what downstream models predict. Both are held in a `Concept`, whose *kind* is
categorical, continuous, or vector. When a Concept is made from several columns, each column is also
kept as one of its *attributes*, so that the audit can measure that column's leakage alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import MOST_INFERRED_CLASSES, Concept, Kind
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.declared_types import declares_categories
from erasebench.formats.columns.label_column import holds_classes, read_label_column
from erasebench.formats.columns.vectors import holds_vectors, vector_matrix
from erasebench.limits import MOST_CLASSES
from erasebench.log import log
from erasebench.text.wording import format_list


def read_labels(batch: Batch, names: Sequence[str], kind: Kind | None) -> Concept:
    """Read these columns as one concept of the stated `kind`, which is inferred if it is None.

    If several columns all hold classes, each combination of those is a class. Otherwise several
    columns form a vector.
    """
    stated_kind = kind
    frames: dict[str, pd.DataFrame] = {}
    for name in names:
        if holds_vectors(batch, name) and not declares_categories(batch, name):
            matrix = vector_matrix(batch, name)
            frames[name] = pd.DataFrame(matrix).add_prefix(f"{name}[").add_suffix("]")
            kind = kind or "vector"
        else:
            frames[name] = read_label_column(batch, name, kind).to_frame(name)
    concept = _make_concept(pd.concat(frames.values(), axis=1), names, kind)
    if len(names) > 1:
        concept.attributes = _make_attributes(frames, stated_kind)
        _add_combination_of_classes(concept)
    elif concept.kind == "vector":
        add_dimensions_as_attributes(concept, stated_kind, are_named=False)
    return concept


def add_dimensions_as_attributes(concept: Concept, kind: Kind | None, *, are_named: bool) -> None:
    """Make each dimension of a vector concept an attribute, so that it is also audited alone.

    This is done if some dimension holds classes, or if there are several and they `are_named` by
    the user. `kind` is the kind that the user stated, if any.
    """
    if len(set(concept.dimensions)) < len(concept.dimensions):
        raise InputError(
            f"Two of the columns {format_list(concept.dimensions)} share a name. Rename one."
        )
    frame = pd.DataFrame(concept.values, columns=list(concept.dimensions))
    attributes = _make_attributes({name: frame[[name]] for name in concept.dimensions}, kind)
    has_classes = any(attribute.classes for attribute in attributes.values())
    if has_classes or (are_named and len(concept.dimensions) > 1):
        concept.attributes = attributes
    if are_named:
        _add_combination_of_classes(concept)


def _add_combination_of_classes(concept: Concept) -> None:
    """Give a vector concept one more attribute that combines its categorical ones: `sex & race`.

    A vector is audited by its dimensions, which would miss what classes show only together.
    """
    if concept.kind != "vector":
        return
    columns = {}
    for name, attribute in concept.attributes.items():
        if attribute.classes:
            # A missing label has the index -1, and so becomes None.
            class_names = np.array([*attribute.classes, None], object)
            columns[name] = pd.Series(class_names[attribute.values])
    if len(columns) > 1:
        combination = Concept(_combine_classes(pd.DataFrame(columns)), "categorical")
        if len(combination.classes) <= MOST_CLASSES:
            concept.attributes[" & ".join(columns)] = combination


def _make_concept(frame: pd.DataFrame, names: Sequence[str], kind: Kind | None) -> Concept:
    """Make one concept from all columns of a frame. `names` are the columns' names in messages."""
    kind = kind or _infer_kind(frame)
    if kind == "categorical":
        return Concept(_combine_classes(frame), kind)
    if kind == "continuous":
        if frame.shape[1] != 1:
            raise InputError(
                f"{format_list(names)} give several numbers per row. Use --kind vector."
            )
        return Concept(frame, kind)
    return Concept(pd.concat([_as_dimensions(frame[name]) for name in frame], axis=1), kind)


def _infer_kind(frame: pd.DataFrame) -> Kind:
    """Return "categorical" if all columns hold classes; else "continuous" for one, or "vector"."""
    if all(holds_classes(frame[name]) for name in frame):
        return "categorical"
    return "continuous" if frame.shape[1] == 1 else "vector"


def _make_attributes(
    frames: Mapping[str, pd.DataFrame], stated_kind: Kind | None
) -> dict[str, Concept]:
    """Make a concept from each column whose labels vary, as if the user had named only that one.

    `frames` has each column's labels by its name. A column of vectors gives a frame of several.
    """
    attributes = {}
    for name, frame in frames.items():
        n_distinct = frame.nunique().max()
        varies = n_distinct > 1
        if not varies:
            log.info(f"{name} does not vary, so it has no leakage of its own.")
            continue
        kind = stated_kind
        if frame.shape[1] > 1:
            kind = "vector"
        elif stated_kind == "vector":  # Numbers stay numbers, but two values can only be classes.
            has_classes = n_distinct == 2 or frame.dtypes.iloc[0] == np.dtype(object)
            kind = "categorical" if has_classes else "continuous"
        attributes[name] = _make_concept(frame, [name], kind)
    return attributes


def _combine_classes(frame: pd.DataFrame) -> Array:
    """Return each row's class, such as "female & old" for two columns, or None if any is empty."""
    columns = []
    for name in frame:
        columns.append([_class_name(label) for label in frame[name]])
    if len(columns) == 1:
        return np.array(columns[0], object)
    rows = zip(*columns, strict=True)
    return np.array([None if None in row else " & ".join(map(str, row)) for row in rows], object)


def _class_name(label: str | float | None) -> str | float | None:
    """Return a label as the name of a class: 2.0 becomes 2, and NaN becomes None."""
    if not isinstance(label, float):
        return label
    if np.isnan(label):
        return None
    return int(label) if label.is_integer() else label


def _as_dimensions(column: "pd.Series") -> pd.DataFrame:
    """Return a column as dimensions of a vector. Numbers stay, and classes are one-hot encoded."""
    if column.dtype != object:
        return column.to_frame()
    n_classes = column.nunique()
    if n_classes > MOST_INFERRED_CLASSES:
        raise InputError(
            f"{column.name} has {n_classes:,} classes, too many to be part of a vector. "
            "Merge them, or erase this column by itself."
        )
    indicators = pd.get_dummies(column, prefix=str(column.name), prefix_sep="=", dtype=float)
    if n_classes == 2:  # The first indicator is 1 minus the second, and so adds nothing.
        indicators = indicators.iloc[:, 1:]
    return indicators.where(column.notna(), axis=0)
