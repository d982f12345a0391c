"""The metrics of a task's accuracy and fairness match their definitions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.neural_network import MLPRegressor

from erasebench import Concept, Undefined
from erasebench_plugins.metrics.dp import DemographicParity, parity_gap
from erasebench_plugins.metrics.gdp import GeneralizedParity, gdp
from erasebench_plugins.metrics.probe_mse import ProbeMSE
from erasebench_plugins.metrics.task_accuracy import TaskAccuracy
from erasebench_plugins.metrics.task_mse import TaskMSE
from erasebench_plugins.metrics.tpr_gap import TPRGap, tpr_gap
from toys import evaluation

X = 3 * np.random.default_rng(0).normal(size=(4000, 3))


def evaluation_with_task(concept, task_values):
    """Return an `Evaluation` of the untouched X, with 2,000 train rows and then 2,000 test rows."""
    without_task = evaluation(X, X, concept)
    task = Concept(task_values)
    train = replace(without_task.train, task=task[:2000])
    test = replace(without_task.test, task=task[2000:])
    return replace(without_task, train=train, test=test)


def test_the_parity_gap_sums_the_worst_groups_differences_in_predicted_labels():
    # Each label goes to 3/4 of one group and to 1/4 of the other.
    assert parity_gap(np.array([1, 1, 1, 0, 1, 0, 0, 0]), np.repeat([0, 1], 4)) == 1
    # The third group gets a label of its own, which gives the largest gap that there can be.
    assert parity_gap(np.array([0, 1, 0, 1, 2, 2]), np.repeat([0, 1, 2], 2)) == 2
    # All rows get the same label.
    assert parity_gap(np.zeros(4), np.array([0, 1, 0, 1])) == 0


def test_tpr_gap_is_the_root_mean_square_over_labels():
    # There are ten rows for each task label and group. Of those, 9, 6, 3 and 7 are predicted right.
    task = np.repeat([0, 0, 1, 1], 10)
    groups = np.repeat(["F", "M", "F", "M"], 10)
    is_right = np.concatenate([np.arange(10) < n_right for n_right in (9, 6, 3, 7)])
    predicted = np.where(is_right, task, 1 - task)

    gap = tpr_gap(predicted, Concept(task), Concept(groups))

    assert_allclose(gap, np.sqrt((0.3**2 + 0.4**2) / 2))
    with pytest.raises(Undefined, match="'M' has no test row with the task label 1"):
        tpr_gap(predicted[:30], Concept(task[:30]), Concept(groups[:30]))


def test_generalized_demographic_parity_matches_kernel_regression():
    concept = np.random.default_rng(0).beta(1, 3, size=500)
    predicted = concept**2 + X[:500, 0] / 30

    # For 500 rows, the metric compares the overall mean with local means at three points.
    bandwidth = 500**-0.2
    gaps = []
    densities = []
    for point in (0, 0.5, 1):
        weights = norm.pdf(concept, point, bandwidth)
        gaps.append(abs(np.average(predicted, weights=weights) - predicted.mean()))
        densities.append(weights.mean())
    assert_allclose(gdp(predicted, concept), np.average(gaps, weights=densities))

    # A constant prediction is fair.
    assert_allclose(gdp(np.ones(500), concept), 0, atol=1e-12)

    # A concept outside [0, 1] is rescaled to it.
    rescaled = (concept - concept.min()) / np.ptp(concept)
    assert_allclose(gdp(predicted, 17 + 73 * concept), gdp(predicted, rescaled))


def test_a_task_that_is_the_concept_is_as_unfair_as_can_be():
    is_missing = np.arange(4000) % 10 == 0
    task = np.where(is_missing, None, X[:, 0] > 0)
    same_concept = evaluation_with_task(X[:, 0] > 0, task)
    unrelated_concept = evaluation_with_task(X[:, 1] > 0, task)

    assert TaskAccuracy().score(same_concept) > 0.97
    assert DemographicParity().score(same_concept) > 1.9  # The most is 2.
    assert DemographicParity().score(unrelated_concept) < 0.1
    assert TPRGap().score(unrelated_concept) < 0.05


def test_vector_concepts_are_scored_by_dimension():
    # The first column of X gives the task and one rating. No column gives the other rating.
    ratings = pd.DataFrame({"seen": norm.cdf(X[:, 0] / 3), "unseen": np.linspace(0, 9, 4000) % 1})
    rated = evaluation_with_task(ratings, X[:, 0] / 3)

    errors = ProbeMSE().score(rated)
    gaps = GeneralizedParity().score(rated)

    probe = MLPRegressor(random_state=0).fit(X[:2000], ratings["seen"][:2000])
    residuals = probe.predict(X[2000:]) - ratings["seen"][2000:]
    assert_allclose(errors["seen"], np.mean(residuals**2))
    assert errors["seen"] < 0.01
    assert errors["unseen"] > 0.08  # A uniform variable has the variance 1/12.
    assert gaps["seen"] > 5 * gaps["unseen"]
    assert TaskMSE().score(rated) < 0.01
