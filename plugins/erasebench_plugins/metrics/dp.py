"""Demographic parity: whether the concept's classes get the same predictions of the task.

A *group* is one class of the concept, and a *label* is one class of the task. The *probe* is a
small network that is trained to predict the task.
"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import predict_task
from erasebench_plugins.types import Array


class DemographicParity(erasebench.Metric):
    """Σ over labels of |P(ŷ = y | a) − P(ŷ = y | not a)|, from 0 to 2, for the worst group a."""

    name = "dp"
    heading = "DP"
    higher_is_better = False
    concept_kinds = ("categorical",)
    needs = ("task",)
    task_kinds = ("categorical",)
    citation = "Basu Roy Chowdhury et al. 2023, equation 27. arXiv:2312.00194."

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the parity gap of a probe that is trained for the task on the erased rows."""
        predicted, _, concept = predict_task(evaluation)
        return parity_gap(predicted, concept.values)


def parity_gap(predicted: Array, groups: Array) -> float:
    """Return the largest gap between one group's predicted labels and those of all other rows.

    A group's gap is the sum, over the predicted labels, of the difference between how often its
    rows get that label and how often the other rows do. `groups` has a class code for each row.
    """
    present_groups = np.unique(groups)
    if len(present_groups) < 2:
        raise erasebench.Undefined("The test rows hold one group only.")
    gets_label = predicted[:, None] == np.unique(predicted)
    gaps = []
    for group in present_groups:
        rates_inside = gets_label[groups == group].mean(axis=0)
        rates_outside = gets_label[groups != group].mean(axis=0)
        gaps.append(np.abs(rates_inside - rates_outside).sum())
    return float(max(gaps))
