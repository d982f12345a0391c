"""Count the dimensions that an eraser's output still uses."""

import numpy as np

import erasebench
from erasebench_plugins.types import Share


class Rank(erasebench.Metric):
    """Matrix rank of the centred test rows after erasure.

    Args:
        tolerance: singular values below this share of the largest do not count. The default lies
            above float32 rounding, which would otherwise give a true projection full rank.
    """

    name = "rank"
    heading = "Matrix rank"
    higher_is_better = True
    number_format = ".0f"

    def __init__(self, tolerance: Share = 1e-5):
        self.tolerance = tolerance

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the number of singular values of the centred test rows that pass the tolerance."""
        # Columns in very different units are rescaled, or the small ones would not count.
        Z = evaluation.evened(evaluation.test).Z.astype(np.float64)
        Z -= Z[0]  # This makes equal rows exactly 0, which subtracting their mean may not.
        singular_values = np.linalg.svd(Z - Z.mean(axis=0), compute_uv=False)
        return float((singular_values > self.tolerance * singular_values[0]).sum())
