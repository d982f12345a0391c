"""Turn whatever array a caller has into the matrix that plugins are promised."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erasebench.errors import InputError

Array = NDArray[Any]
_CHECKED_ROWS = 2048


def to_numpy(values: Any) -> Array:
    """Convert a list, array, frame, sparse matrix or tensor."""
    torch = sys.modules.get("torch")  # Nobody holds a tensor unless torch is loaded.
    if torch is not None and isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        if values.dtype == torch.bfloat16:
            values = values.float()
        values = values.numpy()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    return np.asarray(values)


def as_matrix(values: Any, what: str = "X") -> Array:
    """A finite 2-D array: float64 if it came as that, otherwise float32."""
    try:
        matrix = to_numpy(values)
        if matrix.dtype == object and matrix.ndim == 1 and len(matrix):  # A column of vectors.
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
    for start in range(0, len(matrix), _CHECKED_ROWS):  # It may be a file larger than memory.
        finite = np.isfinite(matrix[start : start + _CHECKED_ROWS])
        if not finite.all():
            row, column = divmod(start * matrix.shape[1] + int(finite.argmin()), matrix.shape[1])
            raise InputError(
                f"{what} holds {matrix[row, column]} at row {row}, column {column} (counted from "
                "0). Every value must be finite."
            )
    return matrix


def read_only(array: Array) -> Array:
    """A view that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view
