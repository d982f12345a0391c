"""Demographic parity: do the groups get the same predictions?"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import task_outcomes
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
        predicted, _, concept = task_outcomes(evaluation)
        return parity_gap(predicted, concept.values)


def parity_gap(predicted: Array, groups: Array) -> float:
    present = np.unique(groups)
    if len(present) < 2:
        raise erasebench.Undefined("The test rows hold one group only.")
    chosen = predicted[:, None] == np.unique(predicted)
    gaps = (chosen[groups == a].mean(axis=0) - chosen[groups != a].mean(axis=0) for a in present)
    return float(max(np.abs(gap).sum() for gap in gaps))
