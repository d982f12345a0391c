"""Turn whatever array a caller has into the checked NumPy matrix that plugins are promised."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erasebench.errors import InputError

Array = NDArray[Any]
# Values are checked this many rows at a time, since a matrix may map a file larger than memory.
_ROWS_PER_CHECK = 2048


def to_numpy(values: Any) -> Array:
    """Convert a list, array, data frame, sparse matrix or torch tensor to a NumPy array."""
    torch = sys.modules.get("torch")  # Importing is slow, and no tensor exists before it.
    if torch is not None and isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        if values.dtype == torch.bfloat16:  # NumPy has no such type.
            values = values.float()
        values = values.numpy()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    return np.asarray(values)


def as_matrix(values: Any, what: str = "X") -> Array:
    """Return the values as a 2-D array: float64 if they came as that, and otherwise float32.

    Raise unless they are a table of finite real numbers. `what` is their name in the message.
    """
    try:
        matrix = to_numpy(values)
        is_column_of_vectors = matrix.dtype == object and matrix.ndim == 1 and len(matrix) > 0
        if is_column_of_vectors:
            matrix = np.stack(list(matrix))
        if matrix.dtype.kind == "c":
            raise TypeError("its values are complex")
        if matrix.dtype != np.float64:
            matrix = matrix.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a table of real numbers: {error}.") from None
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise InputError(
            f"{what} must be 2-D, with one vector per row, but its shape is {matrix.shape}."
        )
    _require_finite(matrix, what)
    return matrix


def read_only(array: Array) -> Array:
    """Return a view of the array that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def _require_finite(matrix: Array, what: str) -> None:
    """Raise if the matrix has a NaN or an infinity, and say where the first one is."""
    for start in range(0, len(matrix), _ROWS_PER_CHECK):
        is_finite = np.isfinite(matrix[start : start + _ROWS_PER_CHECK])
        if not is_finite.all():
            row_in_block, column = divmod(int(is_finite.argmin()), matrix.shape[1])
            row = start + row_in_block
            raise InputError(
                f"{what} holds {matrix[row, column]} at row {row}, column {column} (counted from "
                "0). Every value must be finite."
            )
