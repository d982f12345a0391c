"""Generalized demographic parity: does the prediction move with a continuous concept?"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import per_dimension, task_outcomes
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
        predicted, task, concept = task_outcomes(evaluation)
        if len(task.classes) > 2:
            raise erasebench.Undefined("It needs a binary or a continuous task.")
        return per_dimension(concept, [gdp(predicted, a) for a in np.atleast_2d(concept.values.T)])


def gdp(predicted: Array, a: Array) -> float:
    """With a Gaussian kernel of bandwidth h = N^(−1/5), at ⌊1/h⌋ points on [0, 1]."""
    if a.min() < 0 or a.max() > 1:
        a = (a - a.min()) / (np.ptp(a) or 1)
    bandwidth = len(a) ** -0.2
    points = np.linspace(0, 1, int(1 / bandwidth + 1e-9))
    weights = np.exp(-np.square((points[:, None] - a) / bandwidth) / 2)
    # |m(a) − m̄| times the density, whose normaliser in m(a) then cancels.
    return float(np.abs(weights @ (predicted - predicted.mean())).sum() / weights.sum())
