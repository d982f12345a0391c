"""Check that an exported model gives the same output as the eraser, before it is written."""

import numpy as np

from erasebench.arrays import Array
from erasebench.errors import InputError

# The largest difference that is accepted, as a share of the size of its column.
_TOLERANCE = 1e-4


def require_agreement(eraser_name: str, exported: Array, expected: Array) -> float:
    """Raise `InputError` unless the export's output matches the eraser's, and return their gap.

    The gap is the largest difference, as a share of its column's size, which is the column's
    largest absolute value. `exported` and `expected` are the two outputs for the same rows.
    """
    if exported.shape != expected.shape:
        raise InputError(
            f"{eraser_name} cannot be shipped: the export gives the shape {exported.shape}, and "
            f"the eraser {expected.shape}. Nothing was written."
        )
    column_sizes = np.abs(expected).max(axis=0)
    # A column that was erased to almost 0 is judged by the size of a typical column.
    typical_size = np.median(column_sizes) or 1
    gap = float((np.abs(exported - expected) / column_sizes.clip(typical_size)).max())
    if np.isnan(gap) or gap > _TOLERANCE:
        raise InputError(
            f"{eraser_name} cannot be shipped: in float32 the export differs from it by {gap:.1e} "
            f"of a column's size, and the limit is {_TOLERANCE:g}. Nothing was written. Serve it "
            "with erasebench.load, or choose another eraser."
        )
    return gap
