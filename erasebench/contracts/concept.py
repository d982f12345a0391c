"""The labels to erase, or to keep."""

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
        # As objects, so that a NaN among strings does not become the string "nan".
        is_sequence = isinstance(labels, list | tuple)
        array = np.array(labels, dtype=object) if is_sequence else to_numpy(labels)
        if array.ndim == 2 and array.shape[1] == 1 and kind != "vector":
            array = array[:, 0]
        self.kind = kind or _infer_kind(array)
        if array.ndim != (2 if self.kind == "vector" else 1):
            each = "one row of numbers" if self.kind == "vector" else "one label"
            raise InputError(
                f"A {self.kind} concept has {each} per row, but its shape is {array.shape}."
            )
        self.attributes = {}
        columns = getattr(labels, "columns", range(array.shape[-1]))
        self.dimensions = tuple(map(str, columns)) if self.kind == "vector" else ()
        if self.kind == "categorical":
            codes, classes = pd.factorize(array, sort=True)
            self.values, self.classes = read_only(codes), tuple(classes.tolist())
        else:
            self.values, self.classes = read_only(_as_floats(array, self.kind)), ()

    @property
    def known(self) -> Array:
        """Which rows have a label."""
        if self.kind == "categorical":
            return np.asarray(self.values >= 0)
        missing = np.isnan(self.values)
        return np.asarray(~(missing.any(axis=1) if self.kind == "vector" else missing))

    @property
    def partly_known(self) -> Array:
        """Which rows have a label for some of the attributes, but not for all."""
        has_some = np.zeros(len(self), bool)
        for attribute in self.attributes.values():
            has_some |= attribute.known
        return np.asarray(has_some & ~self.known)

    @property
    def shape(self) -> tuple[int, ...]:
        """With this, scikit-learn's cross-validation slices a concept like an array."""
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """The concept of some rows. Codes keep their meaning."""
        if isinstance(rows, int | np.integer) and self.values.ndim == 1:
            raise InputError(
                f"A Concept has no single entries. Take concept.values[{rows}], which for classes "
                "is a place in concept.classes."
            )
        part = copy.copy(self)
        part.values = read_only(self.values[rows].copy())
        part.attributes = {name: attribute[rows] for name, attribute in self.attributes.items()}
        return part

    def __repr__(self) -> str:
        classes = f", classes={self.classes}" if self.classes else ""
        return f"<Concept {self.kind}, {len(self)} rows{classes}>"


def as_concept(labels: Any, kind: Kind | None = None) -> Concept:
    return labels if isinstance(labels, Concept) else Concept(labels, kind)


def with_classes(concept: Concept, classes: tuple[Any, ...], *, takes_new: bool = False) -> Concept:
    """The same labels, coded by their position in `classes`. A new class is refused, or is −1."""
    if concept.classes == classes:
        return concept
    new_codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(concept.classes, dtype=object))
    strays = np.intersect1d(np.flatnonzero(new_codes < 0), concept.values)
    if len(strays) and not takes_new:
        unseen = concept.classes[strays[0]]
        raise InputError(f"The class {unseen!r} was not among those at fit time: {classes}.")
    recoded = copy.copy(concept)
    recoded.values = read_only(np.append(new_codes, -1)[concept.values])
    recoded.classes = classes
    return recoded


def by_first_rows(concept: Concept, rows: Array | None = None) -> Concept:
    """The same labels, with classes coded in the order in which they first occur in the rows."""
    if concept.kind != "categorical":
        return concept
    labelled = concept.known if rows is None else rows
    codes = pd.unique(np.r_[concept.values[labelled], : len(concept.classes)])
    return with_classes(concept, tuple(concept.classes[code] for code in codes))


def require_variation(concept: Concept) -> None:
    """Refuse a concept that is the same in all rows."""
    if len(concept) and (concept.values != concept.values[0]).any():
        return
    raise InputError(
        f"The concept does not vary over its {len(concept)} labelled rows, so there is nothing to "
        "erase. Give rows with at least two different labels."
    )


def _infer_kind(labels: Array) -> Kind:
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


def _as_floats(labels: Array, kind: Kind) -> Array:
    try:
        values = np.where(pd.isna(labels), np.nan, labels).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"A {kind} concept must hold numbers, but this one holds text.") from None
    if np.isinf(values).any():
        row = np.argwhere(np.isinf(values))[0][0]
        raise InputError(f"The concept is infinite at row {row}. Use NaN for a missing label.")
    return values


def rows_of_classes(concept: Concept, classes: Collection[Any]) -> Array:
    """For each row, whether it is of one of these. If none is given, all rows are."""
    if not classes:
        return np.ones(len(concept), bool)
    return np.isin(concept.values, [n for n, name in enumerate(concept.classes) if name in classes])
