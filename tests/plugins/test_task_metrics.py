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


def with_task(concept, task):
    plain, task = evaluation(X, X, concept), Concept(task)
    train, test = replace(plain.train, task=task[:2000]), replace(plain.test, task=task[2000:])
    return replace(plain, train=train, test=test)


def test_parity_gap():
    assert parity_gap(np.array([1, 1, 1, 0, 1, 0, 0, 0]), np.repeat([0, 1], 4)) == 1
    assert parity_gap(np.array([0, 1, 0, 1, 2, 2]), np.repeat([0, 1, 2], 2)) == 2
    assert parity_gap(np.zeros(4), np.array([0, 1, 0, 1])) == 0


def test_tpr_gap_is_the_root_mean_square_over_labels():
    task, groups = np.repeat([0, 0, 1, 1], 10), np.tile(np.repeat(["F", "M"], 10), 2)
    right = np.concatenate([np.arange(10) < hits for hits in (9, 6, 3, 7)])
    predicted = np.where(right, task, 1 - task)
    assert_allclose(tpr_gap(predicted, Concept(task), Concept(groups)), np.sqrt(0.125))
    with pytest.raises(Undefined, match="'M' has no test row with the task label 1"):
        tpr_gap(predicted[:30], Concept(task[:30]), Concept(groups[:30]))


def test_gdp_matches_kernel_regression():
    a = np.random.default_rng(0).beta(1, 3, size=500)
    predicted, bandwidth = a**2 + X[:500, 0] / 30, 500**-0.2
    kernels = [norm.pdf(a, point, bandwidth) for point in (0, 0.5, 1)]
    gaps = [abs(np.average(predicted, weights=kernel) - predicted.mean()) for kernel in kernels]
    assert_allclose(gdp(predicted, a), np.average(gaps, weights=[k.mean() for k in kernels]))
    assert_allclose(gdp(np.ones(500), a), 0, atol=1e-12)
    assert_allclose(gdp(predicted, 17 + 73 * a), gdp(predicted, (a - a.min()) / np.ptp(a)))


def test_a_task_that_is_the_concept_is_as_unfair_as_can_be():
    task = np.where(np.arange(4000) % 10 == 0, None, X[:, 0] > 0)  # Some labels are missing.
    unfair, fair = with_task(X[:, 0] > 0, task), with_task(X[:, 1] > 0, task)
    assert TaskAccuracy().score(unfair) > 0.97
    assert DemographicParity().score(unfair) > 1.9
    assert DemographicParity().score(fair) < 0.1
    assert TPRGap().score(fair) < 0.05


def test_vector_concepts_are_scored_by_dimension():
    ratings = pd.DataFrame({"seen": norm.cdf(X[:, 0] / 3), "unseen": np.linspace(0, 9, 4000) % 1})
    case = with_task(ratings, X[:, 0] / 3)
    errors, gaps = ProbeMSE().score(case), GeneralizedParity().score(case)
    probe = MLPRegressor(random_state=0).fit(X[:2000], ratings["seen"][:2000])
    assert_allclose(
        errors["seen"], np.mean((probe.predict(X[2000:]) - ratings["seen"][2000:]) ** 2)
    )
    assert errors["seen"] < 0.01 < 0.08 < errors["unseen"]
    assert gaps["seen"] > 5 * gaps["unseen"]
    assert TaskMSE().score(case) < 0.01
