"""Measure dependence of any form between the erased rows and the concept, without any model."""

import numpy as np

import erasebench
from erasebench_plugins.audit.distances import squared_distances
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.scaling import standardise_jointly
from erasebench_plugins.types import Array, Count

# The bias correction is defined only from this many rows on.
_FEWEST_ROWS = 4


class DistanceCorrelation(erasebench.Metric):
    """The distance correlation of the erased test rows with the concept.

    This is the root of the bias-corrected estimate, since the plain one is far above 0 for
    independent data in many dimensions. Classes are one-hot.

    Args:
        rows: the most test rows to use. Time and memory grow with the square of this.
    """

    name = "dcor"
    heading = "dCor"
    higher_is_better = False
    number_format = ".2f"
    citation = "Székely, Rizzo and Bakirov 2007, arXiv:0803.4101; Székely and Rizzo 2014."

    def __init__(self, rows: Count = 1500):
        self.rows = rows

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the distance correlation on the first test rows. A negative estimate gives 0."""
        # Columns in very different units are rescaled, or distances would see only the largest.
        test = evaluation.evened(evaluation.test)
        Z = test.Z[: self.rows]
        concept = test.concept[: self.rows]
        if len(Z) < _FEWEST_ROWS or not np.ptp(concept.values, axis=0).any():
            raise erasebench.Undefined(
                f"It needs {_FEWEST_ROWS} test rows, among which the concept varies."
            )
        vector_distances = _u_centred_distances(Z)
        concept_distances = _u_centred_distances(concept_matrix(concept))
        scale = np.linalg.norm(vector_distances) * np.linalg.norm(concept_distances)
        if not scale:
            return 0.0
        squared_correlation = float(np.vdot(vector_distances, concept_distances) / scale)
        return float(np.sqrt(max(squared_correlation, 0.0)))


def _u_centred_distances(vectors: Array) -> Array:
    """Return the rows' distance matrix, U-centred as by Székely and Rizzo.

    Its rows and columns then sum to 0, with divisors that make the estimate of covariance unbiased.
    """
    n = len(vectors)
    points = standardise_jointly(vectors - vectors[0])
    distances = np.sqrt(squared_distances(points, points))
    np.fill_diagonal(distances, 0)
    sums = distances.sum(axis=0)
    distances += sums.sum() / ((n - 1) * (n - 2)) - (sums + sums[:, None]) / (n - 2)
    np.fill_diagonal(distances, 0)
    return np.asarray(distances)
