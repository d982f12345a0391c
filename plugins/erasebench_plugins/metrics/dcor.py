"""Dependence of any form between the erased rows and the concept, with no model to train."""

import numpy as np

import erasebench
from erasebench_plugins.audit.distances import squared_distances
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.scaling import standardised
from erasebench_plugins.types import Array, Count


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
        test = evaluation.evened(evaluation.test)
        Z, concept = test.Z[: self.rows], test.concept[: self.rows]
        if len(Z) < 4 or not np.ptp(concept.values, axis=0).any():
            raise erasebench.Undefined("It needs 4 test rows, among which the concept varies.")
        first, second = _u_centred(Z), _u_centred(concept_matrix(concept))
        scale = np.linalg.norm(first) * np.linalg.norm(second)
        return float(np.sqrt(max(float(np.vdot(first, second) / scale), 0.0))) if scale else 0.0


def _u_centred(vectors: Array) -> Array:
    points, n = standardised(vectors - vectors[0]), len(vectors)
    distances = np.sqrt(squared_distances(points, points))
    np.fill_diagonal(distances, 0)
    sums = distances.sum(axis=0)
    distances += sums.sum() / ((n - 1) * (n - 2)) - (sums + sums[:, None]) / (n - 2)
    np.fill_diagonal(distances, 0)
    return np.asarray(distances)
