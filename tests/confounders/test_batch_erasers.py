"""Test the erasers for confounders against independent implementations.

`batches` returns made-up vectors, each row's class (one of three batches) and its task label. With
`is_entangled`, the task goes with the class, so that removing all of the class harms the task.
"""

import numpy as np
import pandas as pd
import pytest
import torch
from concept_erasure import LeaceEraser
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import erasebench
from auditing import measure
from batches import batches, evaluation_on_all_rows

ORACLES = ["centring", "combat", "harmony"]


def score(Z, classes, task):
    """Return the confounder suite's score, match times mixing, with all rows as test rows."""
    evaluation = evaluation_on_all_rows(Z, classes, task)
    return measure("match", evaluation).value * measure("mixing", evaluation).value


def test_centring_moves_each_class_to_the_common_mean():
    X, classes, _ = batches(200)
    expected = X - pd.DataFrame(X).groupby(classes).transform("mean") + X.mean(axis=0)
    assert_allclose(erasebench.eraser("centring").fit_transform(X, concept=classes), expected)


def test_combat_agrees_with_scanpy():
    import scanpy

    # Small classes, each with its own spread and mean in each column, make the shrinkage matter.
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], [5, 12, 40])
    X = rng.normal(size=(57, 400)) * rng.uniform(0.5, 2, (3, 400))[classes]
    X += rng.normal(1, 0.5, (3, 400))[classes]
    cells = scanpy.AnnData(X, {"batch": pd.Categorical(classes.astype(str))})
    expected = scanpy.pp.combat(cells, inplace=False)
    ours = erasebench.eraser("combat").fit_transform(X, concept=classes)
    # scanpy divides one of the priors' variances by the columns, and the paper by one less.
    assert_allclose(ours, expected, atol=0.005)
    # Mere centring is far off, so the tolerance is tight enough to tell the two apart.
    centred = erasebench.eraser("centring").fit_transform(X, concept=classes)
    assert np.abs(centred - expected).max() > 1


def test_harmony_agrees_with_harmonypy():
    import harmonypy

    X, classes, task = batches(is_entangled=True)
    X -= X.mean(axis=0)
    labels = pd.DataFrame({"batch": classes.astype(str)})
    theirs = harmonypy.run_harmony(X, labels, "batch", lamb=1, ncores=1, verbose=False).Z_corr
    ours = erasebench.eraser("harmony", random_state=0).fit_transform(X, concept=classes)
    # Both start from random clusters, so their edits are alike and not equal.
    assert np.corrcoef((ours - X).ravel(), (theirs - X).ravel())[0, 1] > 0.9
    assert score(ours, classes, task) == pytest.approx(score(theirs, classes, task), abs=0.05)


def test_harmonys_offsets_solve_the_ridge_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 1))
    shares = rng.uniform(size=(30, 1))  # How much each row belongs to the one cluster.
    classes = np.arange(30) % 3

    def ridge_loss(parameters):
        """Return the weighted squared error of three class offsets and an intercept, penalised."""
        offsets = parameters[:3]
        intercept = parameters[3]
        errors = x[:, 0] - intercept - offsets[classes]
        return shares[:, 0] @ np.square(errors) + 2 * offsets @ offsets

    rows_by_class = [np.flatnonzero(classes == label) for label in range(3)]
    offsets = erasebench.eraser("harmony", ridge=2)._estimate_offsets(x, shares, rows_by_class)

    assert_allclose(offsets.ravel(), minimize(ridge_loss, np.zeros(4)).x[:3], atol=1e-5)


def test_leace_within_task_is_leace_of_the_residuals():
    X, classes, task = batches(is_entangled=True)
    residuals = X - pd.DataFrame(X).groupby(task).transform("mean").to_numpy()
    options = {"shrinkage": False, "constrain_cov_trace": False, "svd_tol": 1e-6}
    theirs = LeaceEraser.fit(torch.tensor(residuals), torch.eye(3)[classes].double(), **options)
    ours = erasebench.eraser("leace-within-task", shrinkage=False).fit(X, task, concept=classes)
    mean = X.mean(axis=0)
    assert_allclose(ours.transform(X), theirs(torch.tensor(X - mean)).numpy() + mean, atol=1e-8)


def test_a_task_of_floats_is_regressed_out():
    X, classes, _ = batches()
    y = X[:, 0] + classes
    Z = erasebench.eraser("leace-within-task", tolerance=0).fit_transform(X, y, concept=classes)

    # Once the task is accounted for, the three classes have the same effect on the output.
    design = np.column_stack([np.eye(3)[classes], y])
    effects = np.linalg.lstsq(design, Z)[0][:3]
    assert_allclose(effects - effects.mean(axis=0), 0, atol=1e-8)


def test_only_erasers_that_declare_it_spare_a_task_that_goes_with_the_class():
    X, classes, task = batches(1800, is_entangled=True)
    train = slice(900)
    test = slice(900, None)
    before = score(X[test], classes[test], task[test])

    for name in [*ORACLES, "leace", "leace-within-task"]:
        eraser = erasebench.eraser(name).fit(X[train], task[train], concept=classes[train])
        for_oracles = {"concept": classes[test]} if eraser.needs_concept else {}
        Z = eraser.transform(X[test], **for_oracles)

        after = score(Z, classes[test], task[test])
        if eraser.spares_task:
            assert after > 0.85 > before, name
        else:
            assert after < before, name


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_new_class_is_left_as_it_is_in_numpy_and_in_torch(name, scale):
    X, classes, _ = batches(300)
    X[:, 0] *= scale
    X = X.astype(np.float32)
    is_known = classes < 2
    eraser = erasebench.eraser(name).fit(X[is_known], concept=classes[is_known])

    Z = eraser.transform(X, concept=classes)
    assert_array_equal(Z[~is_known], X[~is_known])
    assert np.abs(Z - X)[is_known].mean() > 0.1

    # The torch module takes -1 for a new class, and rows with further leading dimensions.
    codes = torch.tensor(np.where(is_known, classes, -1)).reshape(3, 100)
    from_torch = eraser.to_torch()(torch.tensor(X).reshape(3, 100, 12), codes).reshape(300, 12)
    assert_allclose(from_torch.numpy() / X.std(axis=0), Z / X.std(axis=0), atol=1e-4)


def test_an_oracle_without_a_rule_refuses_a_new_class():
    X, classes, _ = batches(90)
    eraser = erasebench.eraser("oracle-leace").fit(X[classes < 2], concept=classes[classes < 2])
    with pytest.raises(erasebench.InputError, match="The class 2 was not among"):
        eraser.transform(X, concept=classes)
