"""Say what keeps a fitted eraser from serving the user, for `fit` and for its search.

`stages` holds an eraser's cell with its data and split, and a `Fit` holds the fitted eraser and its
output. A row is *ordinary* unless it has a wild value, which lies far from the rest of its column.
"""

import numpy as np

from erasebench.contracts.eraser import holds_training_rows
from erasebench.evaluation.eraser_stages import ERASED, EraserStages
from erasebench.evaluation.stages import Fit

# An erased column whose range is under this share of its original range holds only rounding errors.
_ROUNDING_SHARE = 1e-5


def makes_all_rows_equal(stages: EraserStages, fit: Fit) -> bool:
    """Return whether the eraser maps all rows to the same vector, but for rounding."""
    X = stages.loaded.data.X
    Z = fit.output[ERASED]
    if not stages.is_ordinary.all():  # A wild value would pass for variation.
        X = X[stages.is_ordinary]
        Z = Z[stages.is_ordinary[stages.split.rows]]
    rounding = 0
    if stages.cell.method.declared.keeps_axes and Z.shape[1] == X.shape[1]:
        # In the input's own units, what is left may be rounding alone.
        rounding = _ROUNDING_SHARE * np.ptp(X, axis=0)
    return bool((np.ptp(Z, axis=0) <= rounding).all())


def obstacle_to_keeping_space(fit: Fit) -> str | None:
    """Return what the eraser does that `--keep-space` rules out, or None if there is nothing."""
    if holds_training_rows(fit.method.eraser):
        return "stores training rows"
    if not fit.same_space:
        return "gives a new space"
    return None
