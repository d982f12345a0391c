import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from numpy.testing import assert_allclose
from scipy.stats import kstest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import erasebench
from erasebench_plugins.erasers.inputs.quantise import quantise
from erasebench_plugins.erasers.linear.linear_game import (
    RelaxedProjection,
    ascend,
    project_on_fantope,
)
from erasebench_plugins.erasers.linear.linear_svm import SquaredHingeSVM
from toys import blobs


def linear_accuracy(X, labels):
    return LogisticRegression().fit(X, labels).score(X, labels)


def concept_case(kind):
    X, labels = blobs(classes=2 if kind == "binary" else 4)
    ratings = X[:, :3] + np.random.default_rng(1).normal(size=(len(X), 3))
    if kind in ("binary", "multi-class"):
        return X, labels, np.eye(labels.max() + 1)[labels]
    return (X, ratings[:, 0], ratings[:, :1]) if kind == "continuous" else (X, ratings, ratings)


@pytest.mark.parametrize("shrinkage", [True, False])
@pytest.mark.parametrize("kind", ["binary", "multi-class", "continuous", "vector"])
def test_leace_matches_its_authors_package_and_its_theorem(kind, shrinkage):
    X, concept, z = concept_case(kind)
    eraser = erasebench.eraser("leace", shrinkage=shrinkage).fit(X, concept=concept)
    oracle = LeaceEraser.fit(torch.tensor(X), torch.tensor(z), shrinkage=shrinkage)
    fresh = blobs(seed=5)[0]
    assert_allclose(eraser.transform(fresh), oracle(torch.tensor(fresh)), atol=1e-8)

    Z = eraser.transform(X)
    assert np.abs((z - z.mean(axis=0)).T @ X / len(X)).max() > 0.1
    assert_allclose((z - z.mean(axis=0)).T @ Z / len(X), 0, atol=1e-10)
    assert_allclose(Z.mean(axis=0), X.mean(axis=0))
    assert_allclose(eraser.transform(Z), Z, atol=1e-10)


def test_leace_ignores_the_unit_of_the_concept():
    X, concept, _ = concept_case("continuous")
    erase = erasebench.eraser("leace").fit_transform
    assert_allclose(erase(X, concept=concept * 1e-6), erase(X, concept=concept), atol=1e-8)


@pytest.mark.parametrize("C", [0.01, 1, 10])
def test_the_svm_matches_liblinear(C):
    X, labels = blobs(shift=1.5)
    rows = np.column_stack([X, np.ones(len(X))])
    svm, removed = SquaredHingeSVM(rows, rows.T @ rows, 2.0 * labels - 1, C), np.empty((8, 0))
    for _ in range(4):  # Each fit starts from the one before.
        left = X - X @ removed @ removed.T
        expected = LinearSVC(C=C, dual=False, tol=1e-12).fit(left, labels).coef_[0]
        weights = svm.fit_weights(removed)
        assert_allclose(weights, expected, atol=1e-5)
        removed = np.column_stack([removed, weights / np.linalg.norm(weights)])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "params"), [("inlp", {}), ("rlace", {"steps": 3000})])
def test_projections_are_orthogonal_and_bring_a_linear_probe_to_chance(name, params, classes):
    X, labels = blobs(rows=900, width=30, classes=classes)
    eraser = erasebench.eraser(name, **params, **({"random_state": 0} if params else {}))
    Z, P = eraser.fit_transform(X, concept=labels), eraser.transform(np.eye(30))
    assert_allclose(P, P.T, atol=1e-12)
    assert_allclose(P @ P, P, atol=1e-12)
    assert linear_accuracy(X, labels) > 0.9
    assert linear_accuracy(Z, labels) < 1 / classes + 0.04
    assert np.trace(P) > 10


def test_each_inlp_round_removes_the_classifier_of_what_was_left():
    X, labels = blobs()
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    left = X
    for rounds in (1, 2, 3):
        weights = LinearSVC(dual=False, tol=1e-12).fit(left, labels).coef_
        eraser = erasebench.eraser("inlp", rounds=rounds).fit(X, concept=labels)
        assert_allclose(eraser.transform(weights / np.linalg.norm(weights)), 0, atol=1e-4)
        left = eraser.transform(X)
        assert np.linalg.matrix_rank(left, tol=1e-8) == 8 - rounds


def test_inlp_removes_nothing_if_the_class_means_agree():
    half = blobs()[0]
    half -= half.mean(axis=0)
    X = np.vstack([half, -half])
    assert_allclose(erasebench.eraser("inlp").fit_transform(X, concept=np.arange(800) < 400), X)


def test_rlace_finds_the_difference_of_means_among_features_of_unequal_spread():
    X, labels = blobs(rows=1000, width=200, shift=12)
    X *= np.geomspace(1, 1e-3, 200)
    eraser = erasebench.eraser("rlace", steps=4000, tolerance=0, random_state=0)
    Z = eraser.fit_transform(X, concept=labels)
    before, after = (each[labels == 1].mean(0) - each[labels == 0].mean(0) for each in (X, Z))
    assert np.linalg.norm(after) < 0.03 * np.linalg.norm(before)


def test_rlace_removes_the_rank_it_is_given():
    X, labels = blobs()
    eraser = erasebench.eraser("rlace", rank=3, steps=50, random_state=0).fit(X, concept=labels)
    assert_allclose(np.trace(eraser.transform(np.eye(8))), 5)
    with pytest.raises(erasebench.InputError, match="only 8 dimensions"):
        eraser.set_params(rank=9).fit(X, concept=labels)


def test_fantope_projection():
    assert_allclose(project_on_fantope(np.array([0.9, 0.5, 0.1]), 1), [0.7, 0.3, 0], atol=1e-12)
    assert_allclose(project_on_fantope(np.array([5.0, 0.2, 0.0]), 2), [1, 0.6, 0.4])
    assert_allclose(project_on_fantope(np.array([0.3, -4.0]), 2), [1, 1])


def test_a_low_rank_step_equals_a_step_with_the_full_decomposition():
    rng = np.random.default_rng(0)
    vectors, values = np.linalg.qr(rng.normal(size=(30, 3))).Q, np.array([0.2, 0.3, 0.5])
    left, right = rng.normal(size=(2, 30, 1)) / 8
    dense = (vectors * values) @ vectors.T + (left @ right.T + right @ left.T) / 2
    spectrum, axes = np.linalg.eigh(dense)
    new_vectors, new_values = ascend(RelaxedProjection(vectors, values), left, right, 1)
    expected = (axes * project_on_fantope(spectrum, 1)) @ axes.T
    assert_allclose((new_vectors * new_values) @ new_vectors.T, expected, atol=1e-10)


def test_random_output_is_standard_normal_and_unrelated_to_the_input():
    X = np.column_stack([np.arange(4000.0), np.zeros(4000), np.ones(4000)])
    Z = erasebench.eraser("random", random_state=0).fit_transform(X, concept=X[:, 0] < 2000)
    assert kstest(Z.ravel(), "norm").pvalue > 0.01
    correlations = np.corrcoef(np.column_stack([X[:, 0], Z, np.roll(Z, 1, axis=0)]).T)
    assert np.abs(correlations - np.eye(7)).max() < 0.06


def test_the_papers_bins():
    assert quantise(np.array([0, 0.05, 0.1, 0.95, 1]), 10).tolist() == [0, 0, 1, 9, 9]
    assert quantise(np.array([17, 50, 90]), 2).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "params"), [("inlp", {"rounds": 1}), ("rlace", {"steps": 50, "random_state": 0})]
)
def test_a_vector_gets_one_projection_per_binned_dimension_in_order(name, params):
    X, ratings, _ = concept_case("vector")
    expected = X
    for column in ratings.T:
        single = erasebench.eraser(name, **params).fit(X, concept=quantise(column, 3))
        expected = single.transform(expected)
    eraser = erasebench.eraser(name, bins=3, **params)
    assert_allclose(eraser.fit_transform(X, concept=ratings), expected)
    assert_allclose(eraser.fit_transform(X, concept=column), single.transform(X))


@pytest.mark.parametrize("name", ["leace", "inlp", "rlace"])
def test_nothing_is_written_into_a_dead_column(name):
    """Sentence encoders have columns of about 1e-33, which an attacker would scale up."""
    X, labels = blobs(rows=200)
    X[:, 3] *= 1e-33
    eraser = erasebench.eraser(name)
    Z = eraser.set_params(**eraser.check_parameters).fit_transform(X, concept=labels)
    assert np.abs(Z[:, 3]).max() < 1e-31


@pytest.mark.parametrize("narrowest", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("unit", [1, 1e25, 1e-25])
def test_leace_on_many_float32_rows_is_that_of_float64(narrowest, unit):
    rng = np.random.default_rng(0)
    labels, turn = rng.integers(2, size=20_000), np.linalg.qr(rng.normal(size=(6, 6))).Q
    X = rng.normal(size=(20_000, 6)) + labels[:, None] * np.eye(6)[-1]
    X = (unit * X * np.geomspace(1, narrowest, 6) @ turn).astype(np.float32)
    eraser = erasebench.eraser("leace", shrinkage=False)
    Z = eraser.fit(X, concept=labels).transform(X.astype(float))
    assert np.abs(Z[labels == 0].mean(0) - Z[labels == 1].mean(0)).max() < 1e-11 * unit
    assert_allclose(Z, eraser.fit_transform(X.astype(float), concept=labels), atol=1e-3 * unit)
