"""The erasers `certified` and `certified-task` keep their promises, on rows of known structure.

Leakage is counted here on many new rows, and not by the project's metric.
"""

from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.optimize import approx_fprime
from scipy.stats import norm
from scipy.stats.contingency import crosstab

import erasebench
from erasebench_plugins.erasers.certified_steps.prices import PriceProblem
from erasebench_plugins.erasers.transport_steps.small_clusters import FEWEST_ROWS

NAMES = ["certified", "certified-task"]
#: The share of each class of the concept that has the task's label 1.
BASE_RATES = np.array([0.3, 0.6])


def hiring(rows, seed):
    """Return X, a concept that its first column spells out, and a task that its second decides."""
    rng = np.random.default_rng(seed)
    concept = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 6))
    X[:, 0] += 8 * concept
    X[:, 1] += norm.ppf(BASE_RATES)[concept]
    return X.astype(np.float32), concept, (X[:, 1] > 0).astype(int)


TRAIN = hiring(12_000, seed=0)
NEW = hiring(24_000, seed=1)


def fit(name, X, concept, task=None, **parameters):
    """Return the named eraser, fitted in few steps."""
    eraser = erasebench.eraser(name, **{"steps": 200, "random_state": 0} | parameters)
    return eraser.fit(X, task, concept=concept)


@cache
def fit_on_hiring(name, **parameters):
    """Return the named eraser, fitted on `TRAIN`. Tests share it, and must not change it."""
    return fit(name, *TRAIN, **parameters)


def codes_of(eraser, X):
    """Return a number for each row, which rows with the same output share."""
    return pd.factorize(np.array([row.tobytes() for row in eraser.transform(X)], object))[0]


def counted_leakage(codes, classes):
    """Return the rescaled balanced accuracy of the best guess for each code."""
    counts = crosstab(codes, classes).count
    shares = counts / counts.sum(axis=0)
    return (shares.max(axis=1).sum() - 1) / (shares.shape[1] - 1)


def accuracy(codes, task):
    """Return the accuracy of guessing each code's most common label."""
    return crosstab(codes, task).count.max(axis=1).sum() / len(task)


def test_the_task_is_kept_as_well_as_any_map_with_that_leakage_could():
    """To bring the base rates a point closer, a point of one class's rows must be got wrong."""
    X, concept, task = NEW
    leakages = []
    for slack in (0.0, 0.05, 0.1, 0.2):
        codes = codes_of(fit_on_hiring("certified-task", codes=2, slack=slack), X)
        leakage = counted_leakage(codes, concept)
        best_possible = 1 - (np.ptp(BASE_RATES) - leakage) / 2
        assert leakage == pytest.approx(slack, abs=0.03)
        assert accuracy(codes, task) > best_possible - 0.015
        leakages.append(leakage)

    assert leakages == sorted(leakages)


def test_a_slack_that_is_not_needed_is_not_used():
    X, concept, task = NEW

    codes = codes_of(fit_on_hiring("certified-task", codes=2, slack=0.6), X)

    assert counted_leakage(codes, concept) == pytest.approx(np.ptp(BASE_RATES), abs=0.02)
    assert accuracy(codes, task) > 0.98


def test_the_geometry_is_kept_and_the_concept_is_not():
    X, concept, _ = NEW

    codes = codes_of(fit_on_hiring("certified", codes=16), X)

    assert codes.max() + 1 == 16
    assert counted_leakage(codes, concept) < 0.08
    free_columns = pd.DataFrame(X[:, 2:])
    unexplained = free_columns - free_columns.groupby(codes).transform("mean")
    assert unexplained.var().mean() < 0.6


@pytest.mark.parametrize("name", NAMES)
def test_many_classes_and_a_rare_one_are_hidden(name):
    rng = np.random.default_rng(0)
    concept = rng.choice(6, size=44_000, p=[0.4, 0.2, 0.15, 0.12, 0.1, 0.03])
    X = rng.normal(size=(len(concept), 6)) + 2 * rng.normal(size=(6, 6))[concept]
    task = X[:, 0] > np.median(X[:, 0])

    eraser = fit(name, X[:4000], concept[:4000], task[:4000], codes=4)

    codes = codes_of(eraser, X[4000:])
    assert eraser.n_codes_ >= 2
    assert counted_leakage(task, concept) > 0.15
    assert counted_leakage(codes, concept[4000:]) < 0.04
    assert counted_leakage(codes, concept[4000:] == 5) < 0.15


@pytest.mark.parametrize("name", NAMES)
def test_each_dimension_of_a_vector_is_hidden_at_each_quartile(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 6))
    concept = X[:, :2] + 0.3 * rng.normal(size=(len(X), 2))
    task = X[:, :3].sum(axis=1)

    eraser = fit(name, X[:4000], concept[:4000], task[:4000], codes=4)

    codes = codes_of(eraser, X[4000:])
    assert eraser.n_codes_ == 4
    for values in concept[4000:].T:
        for edge in np.quantile(values, [0.25, 0.5, 0.75]):
            assert counted_leakage(codes, values > edge) < 0.07
    if name == "certified-task":
        assert np.corrcoef(eraser.transform(X[4000:])[:, 0], X[4000:, 2])[0, 1] > 0.8


def test_the_gradient_of_the_prices_is_that_of_their_objective():
    rng = np.random.default_rng(0)
    problem = PriceProblem(
        gains=rng.normal(size=(50, 3)),
        leans=rng.normal(size=(50, 2)),
        correction=0.1 * rng.normal(size=(3, 2)),
        shares=np.array([0.5, 0.3, 0.2]),
        temperature=0.5,
        radius=0.1,
    )
    prices = rng.normal(size=(3, 2))

    numerical = approx_fprime(prices.ravel(), lambda flat: problem.objective(flat.reshape(3, 2))[0])

    assert_allclose(problem.objective(prices)[1].ravel(), numerical, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_rows_that_hold_nothing_but_the_concept_get_one_code(name):
    concept = np.arange(400) % 2
    X = np.eye(2)[concept]

    assert len(np.unique(fit(name, X, concept, concept).transform(X), axis=0)) == 1


@pytest.mark.parametrize("copies", [1, 2 * FEWEST_ROWS])
def test_no_code_is_a_train_row(copies):
    """Ten rows lie along axes of their own, and would get codes of their own from k-means."""
    rng = np.random.default_rng(0)
    ordinary_rows = np.pad(rng.normal(size=(400, 20)), ((0, 0), (0, 10)))
    odd_rows = 4 * np.eye(30)[20:]
    X = np.vstack([ordinary_rows, *[odd_rows] * copies])
    X[:400, 20:] += 0.5 * rng.normal(size=(400, 10))

    eraser = fit("certified", X, rng.integers(2, size=len(X)), codes=400, slack=1.0, steps=10)

    # A row's direction has length 1, and only a mean of different directions is shorter.
    assert eraser.n_codes_ > 3
    assert np.linalg.norm(eraser.transform(X), axis=1).max() < 0.97


def test_the_file_does_not_grow_with_the_rows():
    sizes = []
    for rows in (500, 2000):
        fit("certified-task", *hiring(rows, seed=0), codes=2, slack=1.0, steps=10).save("e.st")
        sizes.append(sum(array.size for array in load_file("e.st").values()))

    assert sizes[0] == sizes[1]


def test_prices_do_not_chase_the_luck_of_a_small_sample():
    """The classes differ only by a shift, so any leakage on new rows comes from the prices."""
    rng = np.random.default_rng(0)
    concept = rng.integers(2, size=20_400)
    X = rng.normal(size=(len(concept), 8)) + 3 * concept[:, None]

    eraser = fit("certified", X[:400], concept[:400], codes=16)

    # The train rows' own luck amounts to about 0.16.
    assert eraser.n_codes_ > 12
    assert counted_leakage(codes_of(eraser, X[400:]), concept[400:]) < 0.11


def test_by_default_each_class_of_the_task_gets_a_code():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 10))
    task = X[:, :9].argmax(axis=1)

    eraser = fit("certified-task", X[:2000], X[:2000, 9] > 0, task[:2000])

    decisions = eraser.transform(X[2000:])[:, :9].argmax(axis=1)
    assert eraser.n_codes_ == len(set(decisions)) == 9
    assert accuracy(decisions, task[2000:]) > 0.8


def test_a_task_that_exact_values_decide_is_learnt():
    """The column holds the numbers of 150 categories, whose order means nothing."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(150, size=4000), rng.normal(size=4000)])
    task = rng.integers(2, size=150)[X[:, 0].astype(int)]

    eraser = fit("certified-task", X[:2000], X[:2000, 1] > 0, task[:2000], codes=2, slack=0.1)

    assert accuracy(codes_of(eraser, X[2000:]), task[2000:]) > 0.97


def test_a_refit_on_the_same_rows_gives_what_a_first_fit_gives():
    """The networks of the last few fits are remembered. Other labels must not find them."""
    X, concept, task = hiring(400, seed=2)
    first = fit("certified-task", X, concept, task, steps=50).transform(X)

    for_other_task = fit("certified-task", X, concept, X[:, 2] > 0, steps=50)
    again = fit("certified-task", X, concept, task, steps=50).transform(X)

    assert_array_equal(again, first)
    assert accuracy(codes_of(for_other_task, X), X[:, 2] > 0) > 0.75


def test_a_task_that_does_not_vary_is_refused():
    X, concept, _ = hiring(100, seed=0)
    with pytest.raises(erasebench.InputError, match="does not vary"):
        fit("certified-task", X, concept, np.zeros(100, int), steps=1)


def test_a_user_hides_two_attributes_and_ships_the_same_codes(cli, fast):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 4)).round(3).astype(np.float32)
    table = pd.DataFrame(X, columns=list("abcd"))
    table["sex"] = np.where(table.a > 0, "f", "m")
    table["age"] = np.where(table.b > 0.5, "old", "young")
    table["hired"] = table.a + table.b + 2 * table.c > 0
    table[:4000].to_csv("people.csv", index=False)
    labels = ["--concept=sex", "--concept=age", "--task=hired"]
    eraser = "--eraser=certified-task:codes=2,steps=200"

    cli("fit", "--data=people.csv", *labels, eraser, "--out=e.st", fast)
    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")

    [shipped] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": X[4000:]})
    assert_array_equal(shipped, erasebench.load("e.st").transform(X[4000:]))
    codes = np.unique(shipped, axis=0, return_inverse=True)[1]
    new = table[4000:]
    assert counted_leakage(codes, new.sex) < 0.06
    assert counted_leakage(codes, new.age) < 0.06
    assert accuracy(codes, new.hired) > 0.75


@pytest.mark.slow
def test_onnx_gives_the_very_same_codes_for_the_geometry(cli):
    eraser = fit_on_hiring("certified", codes=16)
    eraser.save("e.st")

    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")

    X, _, _ = NEW
    [shipped] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": X})
    assert_array_equal(shipped, eraser.transform(X))
