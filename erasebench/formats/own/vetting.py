"""Refuse labels that cannot be erased, and warn of what would make the figures mislead."""

from collections.abc import Sequence

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.limits import MOST_CLASSES
from erasebench.log import log, warn
from erasebench.protocol.split import Split
from erasebench.text.wording import listed

# The fewest that give each split a row.
_FEWEST_CLASS_ROWS = 4
_COPY_CORRELATION = 0.999
_SAMPLE = 5000


def require_labels(concept: Concept, name: str) -> Array:
    """The rows that have the concept."""
    rows = np.flatnonzero(concept.known)
    if not len(rows) and concept.partly_known.any():
        raise InputError(
            "No row has a value in every column of the concept. Leave out an empty column, or name "
            "one column at a time."
        )
    if not len(rows):
        raise InputError(f"No row has a value of {name}. Name the column that holds the labels.")
    known = concept[rows]
    if (known.values == known.values[0]).all():
        only = repr(concept.classes[known.values[0]]) if concept.classes else known.values[0]
        raise InputError(
            f"{name} has only one {'class' if concept.classes else 'value'}, {only}, so there is "
            "nothing to erase. Give rows with at least two different labels."
        )
    if not concept.classes:
        _require_usable_units(known.values, name)
    require_classes(known, name, fewest_rows=_FEWEST_CLASS_ROWS)
    return rows


def _require_usable_units(values: Array, name: str) -> None:
    """Beyond these sizes, the squares of the values cannot be summed."""
    sizes = np.abs(values).max(axis=0, keepdims=True)
    if ((sizes > 1e100) | ((sizes > 0) & (sizes < 1e-100))).any():
        raise InputError(
            f"The values of {name} are above 1e100, or all below 1e-100. Give them in other units, "
            "and empty any cell that stands for a missing value."
        )


def note_unlabelled(concept: Concept, name: str) -> None:
    if count := int((~concept.known).sum()):
        note = f"{count:,} of {len(concept):,} rows have no {name}, and are left out."
        if partly := int(concept.partly_known.sum()):
            note += f" The {partly:,} that have one of its attributes count in the audit of that."
        log.info(note)


def require_classes(concept: Concept, name: str, *, fewest_rows: int) -> None:
    if concept.kind != "categorical":
        return
    counts = np.bincount(concept.values[concept.known])
    if np.count_nonzero(counts) > MOST_CLASSES:
        raise InputError(
            f"{name} has {np.count_nonzero(counts):,} classes, and the limit is {MOST_CLASSES}. "
            "Is it an id? Otherwise merge classes; or, for numbers, make its kind continuous or "
            "vector."
        )
    rare = np.flatnonzero((counts > 0) & (counts < fewest_rows))
    if len(rare):
        names = listed([f"{concept.classes[code]!r} ({counts[code]})" for code in rare])
        raise InputError(
            f"{name} has classes with too few rows: {names}. Each needs {fewest_rows}, to be in "
            "every split. Merge them, or empty their cells to leave them out; for ratings, give "
            "--kind continuous or --kind vector."
        )


def warn_of_doubts(data: Data, concept: Concept, split: Split, features: Sequence[str]) -> None:
    if copies := _copies(data.X, concept, split.train[:_SAMPLE]):
        is_named = len(features) == data.X.shape[1]
        names = [features[each] if is_named else f"{each} (from 0)" for each in copies]
        warn(
            f"These features copy the concept: {listed(names)}. An eraser need only drop them. "
            "Leave them out with --ignore, unless your models really get them."
        )
    seen = {hash(data.X[row].tobytes()) for row in split.train}
    if repeats := sum(hash(data.X[row].tobytes()) in seen for row in split.test):
        warn(
            f"{repeats:,} of {len(split.test):,} test rows duplicate a training row, which "
            "flatters attackers and task scores. Remove the duplicates, or keep them together "
            "with --group."
        )
    if data.groups is not None:
        shared = np.intersect1d(data.groups[split.train], data.groups[split.test])
        if len(shared):
            warn(f"{len(shared):,} groups have rows in both train and test, by --split.")


def _copies(X: Array, concept: Concept, rows: Array) -> list[int]:
    """Columns that are the concept in other units, or its classes under other codes."""
    if len(rows) < 8:
        return []
    X, values = X[rows].astype(np.float64), concept.values[rows]
    X -= X.mean(axis=0)
    X /= np.maximum(np.abs(X).max(axis=0), 1e-300)  # So that squares stay finite.
    totals = np.square(X).sum(axis=0)
    if concept.kind == "categorical":
        members = values[:, None] == np.unique(values)
        explained = (np.square(members.T @ X) / members.sum(axis=0)[:, None]).sum(axis=0)
    else:
        values = (values - values.mean(axis=0)).reshape(len(rows), -1)
        lengths = np.maximum(np.linalg.norm(values, axis=0), 1e-300)
        explained = np.square((values / lengths).T @ X).max(axis=0)
    is_copy = (np.ptp(X, axis=0) > 0) & (explained > _COPY_CORRELATION**2 * totals)
    return [int(each) for each in np.flatnonzero(is_copy)]
