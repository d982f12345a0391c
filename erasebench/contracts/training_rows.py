"""What an eraser's `fit` is given: checked rows, without those that it cannot learn from."""

import mmap
import tempfile
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.concept import Concept, as_concept, require_variation
from erasebench.contracts.wild_values import by_number, require_ordinary_rows, wild_cells
from erasebench.encoders.settings import setting
from erasebench.errors import InputError
from erasebench.limits import MOST_COLUMNS
from erasebench.log import warn

_COPIED_ROWS = 2048
_are_wild_rows_settled = ContextVar("are_wild_rows_settled", default=False)


def wild_rows_settled() -> AbstractContextManager[None]:
    """Within the block no fit looks for wild values, since its caller has done so."""
    return setting(_are_wild_rows_settled, True)


def training_rows(eraser: Any, X: Any, y: Any, labels: Any) -> tuple[Array, Any, Concept]:
    """Return the rows, the task and the concept, less the rows that are unlabelled or wild."""
    _require_width(X)  # Before a sparse matrix is made dense.
    X, concept = as_matrix(X), as_concept(labels)
    _require_width(X)
    require_length(concept, "the concept", X)
    if concept.kind not in eraser.concept_kinds:
        raise InputError(
            f"{eraser.name} takes {' or '.join(sorted(eraser.concept_kinds))} concepts, and this "
            f"one is {concept.kind}. Choose another eraser, or state the kind with "
            "erasebench.Concept(labels, kind=...)."
        )
    if not eraser.needs_task:
        y = None
    elif y is None:
        raise InputError(f"{eraser.name} fits on task labels. Pass them as y.")
    else:
        y = to_numpy(y)
        require_length(y, "y", X)
    is_kept = concept.known
    if not is_kept.all():
        warnings.warn(f"{(~is_kept).sum()} rows have no concept and are left out.", stacklevel=3)
    if _looks_for_wild_values(eraser) and (wild := wild_cells(X, concept)):
        name_cell = by_number(eraser._columns)
        require_ordinary_rows(wild, concept, name_cell)
        warn(wild.warning(name_cell))
        is_kept = is_kept & ~wild.row_mask(len(X))
    if not is_kept.all():
        X, y, concept = _kept_rows(X, is_kept), None if y is None else y[is_kept], concept[is_kept]
    require_variation(concept)
    return X, y, concept


def require_length(labels: Array | Concept, what: str, X: Array) -> None:
    if len(labels) != len(X):
        raise InputError(f"X has {len(X)} rows, but {what} has {len(labels)}. Give one per row.")


def _looks_for_wild_values(eraser: Any) -> bool:
    # Evening is turned off on an instance that gets a model's states. Their huge values are real.
    gets_states = vars(eraser).get("evens_scales") is False
    return not (gets_states or _are_wild_rows_settled.get())


def _require_width(X: Any) -> None:
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] > MOST_COLUMNS:
        raise InputError(
            f"X has {shape[1]:,} columns, and the limit is {MOST_COLUMNS:,} dimensions. Reduce "
            "them first, as with sklearn.decomposition.TruncatedSVD."
        )


def _kept_rows(X: Array, is_kept: Array) -> Array:
    """Return these rows. Those of a mapped file go to another, since memory may not hold them."""
    if not (_is_mapped(X) and is_kept.any()):
        return np.asarray(X[is_kept])
    with tempfile.TemporaryFile() as file:  # The map outlives it.
        for start in range(0, len(X), _COPIED_ROWS):
            block = slice(start, start + _COPIED_ROWS)
            file.write(X[block][is_kept[block]].tobytes())
        file.flush()
        return np.asarray(np.memmap(file, X.dtype, "r+", shape=(int(is_kept.sum()), X.shape[1])))


def _is_mapped(X: Array) -> bool:
    owner: Any = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)
