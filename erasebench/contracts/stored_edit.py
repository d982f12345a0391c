"""Apply a saved linear eraser from three arrays in its file, without importing its plugin.

A *low-rank edit* maps a row x to x − (x − mean) @ read @ write. Importing the plugins, and with
them torch and scikit-learn, takes far longer than applying such an edit to a small file.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.input_checks import transform_with_checks
from erasebench.contracts.input_record import InputRecord, attach_record
from erasebench.contracts.model_file import Header
from erasebench.contracts.state import unpack

_ARRAY_NAMES = ("edit/mean", "edit/read", "edit/write")


class StoredEdit:
    """A stand-in for a fitted eraser, which can do nothing but transform."""

    needs_concept = False
    keeps_axes = True

    def __init__(self, name: str, mean: Array, read: Array, write: Array) -> None:
        self.name = name
        self._mean = mean
        self._read = read
        self._write = write

    @classmethod
    def from_file(cls, header: Header, arrays: Mapping[str, Array]) -> Self | None:
        """Return the edit among the arrays of a saved eraser's file, or None if it has none."""
        if not all(name in arrays for name in _ARRAY_NAMES):
            return None
        edit = cls(header.eraser, *(arrays[name] for name in _ARRAY_NAMES))
        attach_record(edit, InputRecord.from_stored(unpack(header.fitted, arrays, cls)))
        return edit

    def transform(self, X: Any) -> Array:
        """Check the input as the eraser would, and return the erased rows."""
        return np.asarray(transform_with_checks(self, StoredEdit._edit, X, {}))

    def _edit(self, X: Array) -> Array:
        """Return the edited rows, in the dtype of X."""
        return np.asarray(X - (X - self._mean) @ self._read @ self._write, dtype=X.dtype)


def edit_arrays(eraser: Any) -> dict[str, Array]:
    """Return the arrays under which a file holds the eraser's low-rank edit, if it has one."""
    edit = eraser.low_rank_edit()
    if edit is None:
        return {}
    return {name: np.array(part, order="C") for name, part in zip(_ARRAY_NAMES, edit, strict=True)}
