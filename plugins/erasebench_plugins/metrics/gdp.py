"""Generalized demographic parity: whether predictions of the task move with a numeric concept."""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import predict_task, score_by_dimension
from erasebench_plugins.types import Array


class GeneralizedParity(erasebench.Metric):
    """ΔGDP: the mean of |E[ŷ | a] − E[ŷ]|, by kernel regression; per dimension for a vector.

    For a binary task, ŷ is the predicted label.
    """

    name = "gdp"
    heading = "ΔGDP"
    higher_is_better = False
    concept_kinds = ("continuous", "vector")
    needs = ("task",)
    task_kinds = ("categorical", "continuous")
    citation = "Jiang et al. 2022. Generalized Demographic Parity for Group Fairness."

    def score(self, evaluation: erasebench.Evaluation) -> float | dict[str, float]:
        """Return ΔGDP of a probe that is trained for the task on the erased rows."""
        predicted, task, concept = predict_task(evaluation)
        if len(task.classes) > 2:
            raise erasebench.Undefined("It needs a binary or a continuous task.")
        gaps = [gdp(predicted, values) for values in np.atleast_2d(concept.values.T)]
        return score_by_dimension(concept, gaps)


def gdp(predicted: Array, values: Array) -> float:
    """Return how far the mean prediction among rows with similar `values` is from the overall mean.

    The local means come from a Gaussian kernel of bandwidth h = N^(−1/5), at ⌊1/h⌋ points on
    [0, 1]. Their distances are averaged with the density of the values as weights. Values that
    reach outside [0, 1] are first rescaled to it.
    """
    if values.min() < 0 or values.max() > 1:
        values = (values - values.min()) / (np.ptp(values) or 1)
    bandwidth = len(values) ** -0.2
    # The 1e-9 keeps a whole number from being rounded down to the one below.
    points = np.linspace(0, 1, int(1 / bandwidth + 1e-9))
    weights = np.exp(-np.square((points[:, None] - values) / bandwidth) / 2)
    # A local mean divides by its point's total weight, and the density multiplies by it again.
    weighted_gaps = np.abs(weights @ (predicted - predicted.mean()))
    return float(weighted_gaps.sum() / weights.sum())
