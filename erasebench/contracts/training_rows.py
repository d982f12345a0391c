"""Check the rows that are passed to an eraser's `fit`, and drop those that it cannot learn from.

A wild value lies far from the rest of its column, as 9999 for "missing" does.
"""

import mmap
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.concept import Concept, as_concept, require_variation
from erasebench.contracts.frames import column_names
from erasebench.contracts.wild_values import (
    find_wild_values,
    make_position_namer,
    require_ordinary_rows,
)
from erasebench.errors import InputError
from erasebench.limits import MOST_COLUMNS
from erasebench.log import warn

# The rows of a memory-mapped file are copied this many at a time.
_ROWS_PER_COPY = 2048
# A warning points at the user's call of `fit`, which is this many calls up from `training_rows`.
_USER_STACK_LEVEL = 4
_looks_for_wild_values = ContextVar("looks_for_wild_values", default=True)


@contextmanager
def skip_wild_value_check() -> Iterator[None]:
    """Keep every fit within the block from looking for wild values, and dropping their rows.

    Use it if those rows are gone already, or if huge values are real, as in a model's states.
    """
    token = _looks_for_wild_values.set(False)
    try:
        yield
    finally:
        _looks_for_wild_values.reset(token)


def training_rows(eraser: Any, X: Any, y: Any, labels: Any) -> tuple[Array, Array | None, Concept]:
    """Return the matrix, the task and the concept that the eraser's own `fit` is to get.

    Rows that have no label, or hold a wild value, are left out with a warning. The task is None
    unless the eraser declares that it needs one.
    """
    columns = column_names(X)
    _require_width_within_limit(X)  # Before a sparse matrix is made dense.
    X = as_matrix(X)
    concept = as_concept(labels)
    _require_width_within_limit(X)  # Again, since a list of rows had no shape.
    require_length(concept, "the concept", X)
    _require_concept_kind(eraser, concept)
    task = _checked_task(eraser, y, X)

    is_kept = concept.known
    if not is_kept.all():
        message = f"{(~is_kept).sum()} rows have no concept and are left out."
        warnings.warn(message, stacklevel=_USER_STACK_LEVEL)
    if _looks_for_wild_values.get():
        is_kept = is_kept & ~_find_wild_rows(X, concept, columns)
    if not is_kept.all():
        X = _select_rows(X, is_kept)
        concept = concept[is_kept]
        if task is not None:
            task = task[is_kept]
    require_variation(concept)
    return X, task, concept


def require_length(labels: Array | Concept, description: str, X: Array) -> None:
    """Raise `InputError` unless there is one label for each row. `description` names the labels."""
    if len(labels) != len(X):
        raise InputError(
            f"X has {len(X)} rows, but {description} has {len(labels)}. Give one per row."
        )


def _require_width_within_limit(X: Any) -> None:
    """Raise `InputError` if X is a matrix with more columns than erasebench takes."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] > MOST_COLUMNS:
        raise InputError(
            f"X has {shape[1]:,} columns, and the limit is {MOST_COLUMNS:,} dimensions. Reduce "
            "them first, as with sklearn.decomposition.TruncatedSVD."
        )


def _require_concept_kind(eraser: Any, concept: Concept) -> None:
    """Raise `InputError` unless the eraser declares that it takes this kind of concept."""
    if concept.kind not in eraser.concept_kinds:
        raise InputError(
            f"{eraser.name} takes {' or '.join(sorted(eraser.concept_kinds))} concepts, and this "
            f"one is {concept.kind}. Choose another eraser, or state the kind with "
            "erasebench.Concept(labels, kind=...)."
        )


def _checked_task(eraser: Any, y: Any, X: Array) -> Array | None:
    """Return the task's labels as an array if the eraser needs them, and otherwise None."""
    if not eraser.needs_task:
        return None
    if y is None:
        raise InputError(f"{eraser.name} fits on task labels. Pass them as y.")
    task = to_numpy(y)
    require_length(task, "y", X)
    return task


def _find_wild_rows(X: Array, concept: Concept, columns: list[str] | None) -> Array:
    """Return a mask of the rows that hold a wild value. Warn of them, or raise if too many do."""
    wild = find_wild_values(X, concept)
    if wild:
        name_position = make_position_namer(columns)
        require_ordinary_rows(wild, concept, name_position)
        warn(wild.warning(name_position))
    return wild.row_mask(len(X))


def _select_rows(X: Array, is_kept: Array) -> Array:
    """Return a copy of the rows that a mask selects.

    The rows of a memory-mapped file are copied to a temporary mapped file, since memory may not
    hold them.
    """
    if not (_is_memory_mapped(X) and is_kept.any()):
        return np.asarray(X[is_kept])
    with tempfile.TemporaryFile() as file:  # The map stays valid after the file is closed.
        for start in range(0, len(X), _ROWS_PER_COPY):
            block = slice(start, start + _ROWS_PER_COPY)
            file.write(X[block][is_kept[block]].tobytes())
        file.flush()
        return np.asarray(np.memmap(file, X.dtype, "r+", shape=(int(is_kept.sum()), X.shape[1])))


def _is_memory_mapped(X: Array) -> bool:
    """Return whether an array is a view of a memory-mapped file."""
    owner: Any = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)
