"""`Concept`, which holds a label for each row: the labels to erase, or those of a task."""

import copy
import warnings
from collections.abc import Collection
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from erasebench.arrays import Array, read_only, to_numpy
from erasebench.errors import InputError, unknown_name

Kind = Literal["categorical", "continuous", "vector"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Whole numbers with more distinct values than this are a quantity, such as age.
MOST_INFERRED_CLASSES = 20


class Concept:
    """One label per row.

    `Concept(labels)` infers the kind: a matrix is a vector concept; text, booleans and up to 20
    distinct whole numbers are categorical; other numbers are continuous. None and NaN are missing.

    Attributes:
        kind: "categorical", "continuous" or "vector".
        values: integer codes (−1 if missing), floats, or a matrix (NaN if missing). Read-only.
        classes: the label of each code, for a categorical concept.
        dimensions: the name of each column of a vector concept, from a data frame if it was one.
        attributes: if the user named several columns, each of them as a concept of its own.
    """

    kind: Kind
    values: Array
    classes: tuple[Any, ...]
    dimensions: tuple[str, ...]
    attributes: "dict[str, Concept]"

    def __init__(self, labels: Any, kind: Kind | None = None) -> None:
        if kind is not None and kind not in KINDS:
            raise InputError(unknown_name("concept kind", kind, KINDS))
        if kind is None and isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
            kind = "categorical"
        array = _as_label_array(labels, kind)
        self.kind = kind or _infer_kind(array)
        _check_shape(array, self.kind)

        self.attributes = {}
        self.dimensions = ()
        if self.kind == "vector":
            columns = getattr(labels, "columns", range(array.shape[1]))
            self.dimensions = tuple(str(column) for column in columns)

        if self.kind == "categorical":
            codes, classes = pd.factorize(array, sort=True)
            self.values = read_only(codes)
            self.classes = tuple(classes.tolist())
        else:
            self.values = read_only(_as_floats(array, self.kind))
            self.classes = ()

    @property
    def known(self) -> Array:
        """A boolean mask of the rows that have a label."""
        if self.kind == "categorical":
            return np.asarray(self.values >= 0)
        is_missing = np.isnan(self.values)
        if self.kind == "vector":
            return np.asarray(~is_missing.any(axis=1))
        return np.asarray(~is_missing)

    @property
    def partly_known(self) -> Array:
        """A boolean mask of the rows that have a label for some attributes, but not for all."""
        has_some = np.zeros(len(self), bool)
        for attribute in self.attributes.values():
            has_some |= attribute.known
        return np.asarray(has_some & ~self.known)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`. With it, scikit-learn's cross-validation can slice a concept."""
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """Return the concept of some rows, with all classes, so that codes keep their meaning."""
        if isinstance(rows, int | np.integer) and self.values.ndim == 1:
            raise InputError(
                f"A Concept has no single entries. Take concept.values[{rows}], which for classes "
                "is an index into concept.classes."
            )
        subset = copy.copy(self)
        subset.values = read_only(self.values[rows].copy())
        subset.attributes = {name: attribute[rows] for name, attribute in self.attributes.items()}
        return subset

    def __repr__(self) -> str:
        classes = f", classes={self.classes}" if self.classes else ""
        return f"<Concept {self.kind}, {len(self)} rows{classes}>"


def as_concept(labels: Any, kind: Kind | None = None) -> Concept:
    """Return plain labels as a `Concept`. A `Concept` is returned as it is, whatever its kind."""
    if isinstance(labels, Concept):
        return labels
    return Concept(labels, kind)


def with_classes(concept: Concept, classes: tuple[Any, ...], *, takes_new: bool = False) -> Concept:
    """Return the same labels, coded by their index in `classes`.

    Raise `InputError` if a row's class is not in `classes`. With `takes_new`, such a row gets the
    code −1 instead.
    """
    if concept.classes == classes:
        return concept
    new_codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(concept.classes, dtype=object))
    unseen_codes = np.intersect1d(np.flatnonzero(new_codes < 0), concept.values)
    if len(unseen_codes) and not takes_new:
        unseen_class = concept.classes[unseen_codes[0]]
        raise InputError(f"The class {unseen_class!r} was not among those at fit time: {classes}.")
    recoded = copy.copy(concept)
    # A missing label has the code −1, and so picks the appended −1.
    recoded.values = read_only(np.append(new_codes, -1)[concept.values])
    recoded.classes = classes
    return recoded


def recode_by_first_occurrence(concept: Concept, rows: Array | None = None) -> Concept:
    """Return the same labels, with the classes numbered in the order of their first occurrence.

    Only `rows` are looked at, or by default all labelled rows. Classes that do not occur there
    come last. A concept that is not categorical is returned as it is.
    """
    if concept.kind != "categorical":
        return concept
    if rows is None:
        rows = concept.known
    all_codes = np.arange(len(concept.classes))
    ordered_codes = pd.unique(np.concatenate([concept.values[rows], all_codes]))
    return with_classes(concept, tuple(concept.classes[code] for code in ordered_codes))


def rows_of_classes(concept: Concept, classes: Collection[Any]) -> Array:
    """Return a boolean mask of the rows whose class is in `classes`. No classes means all rows."""
    if not classes:
        return np.ones(len(concept), bool)
    codes = [code for code, name in enumerate(concept.classes) if name in classes]
    return np.isin(concept.values, codes)


def require_variation(concept: Concept) -> None:
    """Raise `InputError` if the concept is the same in all rows."""
    if len(concept) and (concept.values != concept.values[0]).any():
        return
    raise InputError(
        f"The concept does not vary over its {len(concept)} labelled rows, so there is nothing to "
        "erase. Give rows with at least two different labels."
    )


def _as_label_array(labels: Any, kind: Kind | None) -> Array:
    """Return the labels as an array. A single column becomes 1-D, unless the kind is "vector"."""
    # A list is read as objects, so that a NaN among strings does not become the string "nan".
    array = np.array(labels, dtype=object) if isinstance(labels, list | tuple) else to_numpy(labels)
    if array.ndim == 2 and array.shape[1] == 1 and kind != "vector":
        return array[:, 0]
    return array


def _infer_kind(labels: Array) -> Kind:
    """Return the kind of concept that the labels look like, and warn if that is doubtful."""
    if labels.ndim != 1:
        return "vector"
    present = labels[~pd.isna(labels)]
    if pd.api.types.infer_dtype(present) not in ("integer", "floating", "mixed-integer-float"):
        return "categorical"
    distinct = np.unique(present.astype(np.float64))
    if (distinct != np.round(distinct)).any():
        return "continuous"
    if len(distinct) <= MOST_INFERRED_CLASSES:
        return "categorical"
    warnings.warn(
        f"The labels are {len(distinct)} distinct whole numbers, taken as continuous. If they are "
        "classes, pass erasebench.Concept(labels, kind='categorical').",
        stacklevel=3,
    )
    return "continuous"


def _check_shape(labels: Array, kind: Kind) -> None:
    """Raise `InputError` unless the labels are 2-D for a vector concept, or 1-D for another."""
    expected_ndim = 2 if kind == "vector" else 1
    if labels.ndim != expected_ndim:
        content = "one row of numbers" if kind == "vector" else "one label"
        raise InputError(
            f"A {kind} concept has {content} per row, but its shape is {labels.shape}."
        )


def _as_floats(labels: Array, kind: Kind) -> Array:
    """Return the labels as float64, with NaN for missing ones. Text and infinity are refused."""
    try:
        values = np.where(pd.isna(labels), np.nan, labels).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"A {kind} concept must hold numbers, but this one holds text.") from None
    if np.isinf(values).any():
        row = np.argwhere(np.isinf(values))[0][0]
        raise InputError(f"The concept is infinite at row {row}. Use NaN for a missing label.")
    return values
