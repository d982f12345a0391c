"""An export is run before it is written, and must agree with the eraser."""

import numpy as np

from erasebench.arrays import Array
from erasebench.errors import InputError

_TOLERANCE = 1e-4


def require_agreement(name: str, found: Array, expected: Array) -> float:
    """Returns the largest gap, as a share of its column's size."""
    if found.shape != expected.shape:
        raise InputError(
            f"{name} cannot be shipped: the export gives the shape {found.shape}, and the eraser "
            f"{expected.shape}. Nothing was written."
        )
    sizes = np.abs(expected).max(axis=0)
    gap = float((np.abs(found - expected) / sizes.clip(np.median(sizes) or 1)).max())
    if not gap <= _TOLERANCE:
        raise InputError(
            f"{name} cannot be shipped: in float32 the export differs from it by {gap:.1e} of a "
            f"column's size, and the limit is {_TOLERANCE:g}. Nothing was written. Serve it with "
            "erasebench.load, or choose another eraser."
        )
    return gap
