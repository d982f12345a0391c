"""Refuse a concept that cannot be erased, and warn of data that would make the scores mislead."""

from collections.abc import Sequence

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.formats.copies import COPY_CORRELATION, centred_unit_columns
from erasebench.limits import MOST_CLASSES
from erasebench.log import log, warn
from erasebench.protocol.split import Split
from erasebench.text.wording import format_list

# Rows are split 2:1:1 into train, validation and test, so a class needs four to be in each.
_FEWEST_CLASS_ROWS = 4
# In fewer train rows than this, a feature could copy the concept by chance.
_FEWEST_ROWS_FOR_COPIES = 8
# Copies of the concept are looked for in at most this many train rows, which are in random order.
_MOST_ROWS_FOR_COPIES = 5000


def require_labels(concept: Concept, name: str) -> Array:
    """Return the indices of the labelled rows. `name` is the concept's name in messages.

    Raise an InputError if the concept cannot be erased, as when all rows have the same label.
    """
    rows = np.flatnonzero(concept.known)
    if not len(rows) and concept.partly_known.any():
        raise InputError(
            "No row has a value in every column of the concept. Leave out an empty column, or name "
            "one column at a time."
        )
    if not len(rows):
        raise InputError(f"No row has a value of {name}. Name the column that holds the labels.")
    labelled = concept[rows]
    first_label = labelled.values[0]
    if (labelled.values == first_label).all():
        if concept.classes:
            only_label = f"class, {concept.classes[first_label]!r}"
        else:
            only_label = f"value, {first_label}"
        raise InputError(
            f"{name} has only one {only_label}, so there is nothing to erase. Give rows with at "
            "least two different labels."
        )
    if not concept.classes:
        _require_usable_units(labelled.values, name)
    require_classes(labelled, name, fewest_rows=_FEWEST_CLASS_ROWS)
    return rows


def _require_usable_units(values: Array, name: str) -> None:
    """Refuse numbers that are so large or so small that their squares cannot be summed."""
    largest_magnitudes = np.abs(values).max(axis=0, keepdims=True)
    if (
        (largest_magnitudes > 1e100) | ((largest_magnitudes > 0) & (largest_magnitudes < 1e-100))
    ).any():
        raise InputError(
            f"The values of {name} are above 1e100, or all below 1e-100. Give them in other units, "
            "and empty any field that stands for a missing value."
        )


def note_unlabelled(concept: Concept, name: str) -> None:
    """Tell the user how many rows have no label, if any do."""
    n_unlabelled = int((~concept.known).sum())
    if not n_unlabelled:
        return
    note = f"{n_unlabelled:,} of {len(concept):,} rows have no {name}, and are left out."
    n_partly_labelled = int(concept.partly_known.sum())
    if n_partly_labelled:
        note += (
            f" The {n_partly_labelled:,} that have a value in one of its columns still count "
            "where that column is audited alone."
        )
    log.info(note)


def require_classes(labels: Concept, name: str, *, fewest_rows: int) -> None:
    """Refuse categorical labels that have too many classes, or a class with too few rows."""
    if labels.kind != "categorical":
        return
    counts = np.bincount(labels.values[labels.known])
    if np.count_nonzero(counts) > MOST_CLASSES:
        raise InputError(
            f"{name} has {np.count_nonzero(counts):,} classes, and the limit is {MOST_CLASSES}. "
            "Is it an id? Otherwise merge classes; or, for numbers, make its kind continuous or "
            "vector."
        )
    rare = np.flatnonzero((counts > 0) & (counts < fewest_rows))
    if len(rare):
        names = format_list([f"{labels.classes[code]!r} ({counts[code]})" for code in rare])
        raise InputError(
            f"{name} has classes with too few rows: {names}. Each needs {fewest_rows}, to be in "
            "every split. Merge them, or empty their fields to leave them out; for ratings, give "
            "--kind continuous or --kind vector."
        )


def warn_of_misleading_data(
    data: Data, concept: Concept, split: Split, feature_names: Sequence[str]
) -> None:
    """Warn of features that copy the concept, and of test rows that train rows give away.

    A test row is given away if a train row has the same vector, or is in the same group.
    """
    copies = _copies_of_concept(data.X, concept, split.train[:_MOST_ROWS_FOR_COPIES])
    if copies:
        is_named = len(feature_names) == data.X.shape[1]
        names = [feature_names[index] if is_named else f"{index} (from 0)" for index in copies]
        warn(
            f"These features copy the concept: {format_list(names)}. An eraser need only drop "
            "them. Leave them out with --ignore, unless your models really get them."
        )

    train_hashes = {hash(data.X[row].tobytes()) for row in split.train}
    n_duplicates = sum(hash(data.X[row].tobytes()) in train_hashes for row in split.test)
    if n_duplicates:
        warn(
            f"{n_duplicates:,} of {len(split.test):,} test rows duplicate a train row, which "
            "flatters attackers and task scores. Remove the duplicates, or keep them together "
            "with --group."
        )

    if data.groups is not None:
        shared_groups = np.intersect1d(data.groups[split.train], data.groups[split.test])
        if len(shared_groups):
            warn(
                f"{len(shared_groups):,} groups have rows in both train and test, because of the "
                "--split column. Give all rows of a group one split, or leave out --split."
            )


def _copies_of_concept(X: Array, concept: Concept, rows: Array) -> list[int]:
    """Return the indices of the columns that are the concept in other units or under other codes.

    For such a column, the concept explains nearly all of the sum of squares on these rows.
    """
    if len(rows) < _FEWEST_ROWS_FOR_COPIES:
        return []
    values = concept.values[rows]
    features = centred_unit_columns(X[rows])  # The sum of squares of each is 1, or 0 if constant.
    if concept.kind == "categorical":
        is_member = values[:, None] == np.unique(values)
        class_sizes = is_member.sum(axis=0)[:, None]
        explained = (np.square(is_member.T @ features) / class_sizes).sum(axis=0)
    else:
        dimensions = centred_unit_columns(values.reshape(len(rows), -1))
        explained = np.square(dimensions.T @ features).max(axis=0)
    return [int(index) for index in np.flatnonzero(explained > COPY_CORRELATION**2)]
