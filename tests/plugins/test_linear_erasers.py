"""LEACE, INLP, R-LACE and the random control agree with their theorems and with other packages."""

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
    """Return the accuracy of a logistic regression on the rows that it was fitted on."""
    return LogisticRegression().fit(X, labels).score(X, labels)


def difference_of_means(X, labels):
    """Return the mean row of class 1 minus that of class 0."""
    return X[labels == 1].mean(0) - X[labels == 0].mean(0)


def make_concept(kind):
    """Return X, a concept of this kind that X predicts, and that concept as a matrix.

    In the matrix, classes are one-hot and a continuous concept is a single column.
    """
    X, labels = blobs(classes=2 if kind == "binary" else 4)
    if kind in ("binary", "multi-class"):
        return X, labels, np.eye(labels.max() + 1)[labels]
    ratings = X[:, :3] + np.random.default_rng(1).normal(size=(len(X), 3))
    if kind == "continuous":
        return X, ratings[:, 0], ratings[:, :1]
    return X, ratings, ratings


@pytest.mark.parametrize("shrinkage", [True, False])
@pytest.mark.parametrize("kind", ["binary", "multi-class", "continuous", "vector"])
def test_leace_matches_its_authors_package_and_its_theorem(kind, shrinkage):
    X, concept, concept_matrix = make_concept(kind)
    eraser = erasebench.eraser("leace", shrinkage=shrinkage).fit(X, concept=concept)

    reference = LeaceEraser.fit(torch.tensor(X), torch.tensor(concept_matrix), shrinkage=shrinkage)
    new_X, _ = blobs(seed=5)
    assert_allclose(eraser.transform(new_X), reference(torch.tensor(new_X)), atol=1e-8)

    # No covariance with the concept is left, the mean stays, and erasing twice changes no more.
    Z = eraser.transform(X)
    centred_concept = concept_matrix - concept_matrix.mean(axis=0)
    assert np.abs(centred_concept.T @ X / len(X)).max() > 0.1
    assert_allclose(centred_concept.T @ Z / len(X), 0, atol=1e-10)
    assert_allclose(Z.mean(axis=0), X.mean(axis=0))
    assert_allclose(eraser.transform(Z), Z, atol=1e-10)


def test_leace_ignores_the_unit_of_the_concept():
    X, concept, _ = make_concept("continuous")
    erase = erasebench.eraser("leace").fit_transform
    assert_allclose(erase(X, concept=concept * 1e-6), erase(X, concept=concept), atol=1e-8)


@pytest.mark.parametrize("C", [0.01, 1, 10])
def test_inlps_svm_matches_liblinear(C):
    X, labels = blobs(shift=1.5)
    rows = np.column_stack([X, np.ones(len(X))])  # The ones are for the intercept.
    signs = 2.0 * labels - 1
    svm = SquaredHingeSVM(rows, rows.T @ rows, signs, C)
    removed_directions = np.empty((8, 0))

    for _ in range(4):  # Each fit starts from the one before.
        weights = svm.fit_weights(removed_directions)

        projected_X = X - X @ removed_directions @ removed_directions.T
        liblinear = LinearSVC(C=C, dual=False, tol=1e-12).fit(projected_X, labels)
        assert_allclose(weights, liblinear.coef_[0], atol=1e-5)

        direction = weights / np.linalg.norm(weights)
        removed_directions = np.column_stack([removed_directions, direction])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "params"), [("inlp", {}), ("rlace", {"steps": 3000, "random_state": 0})]
)
def test_projections_are_orthogonal_and_bring_a_linear_probe_to_chance(name, params, classes):
    X, labels = blobs(rows=900, width=30, classes=classes)
    eraser = erasebench.eraser(name, **params)

    Z = eraser.fit_transform(X, concept=labels)

    P = eraser.transform(np.eye(30))  # The projection, as a matrix.
    assert_allclose(P, P.T, atol=1e-12)
    assert_allclose(P @ P, P, atol=1e-12)
    assert linear_accuracy(X, labels) > 0.9
    assert linear_accuracy(Z, labels) < 1 / classes + 0.04
    assert np.trace(P) > 10  # The trace is the number of dimensions that are kept.


def test_each_inlp_round_removes_the_classifier_of_what_was_left():
    X, labels = blobs()
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    Z = X

    for rounds in (1, 2, 3):
        weights = LinearSVC(dual=False, tol=1e-12).fit(Z, labels).coef_
        eraser = erasebench.eraser("inlp", rounds=rounds).fit(X, concept=labels)
        assert_allclose(eraser.transform(weights / np.linalg.norm(weights)), 0, atol=1e-4)

        Z = eraser.transform(X)
        assert np.linalg.matrix_rank(Z, tol=1e-8) == 8 - rounds


def test_inlp_removes_nothing_if_the_class_means_agree():
    first_class, _ = blobs()
    first_class -= first_class.mean(axis=0)
    X = np.vstack([first_class, -first_class])

    Z = erasebench.eraser("inlp").fit_transform(X, concept=np.arange(800) < 400)

    assert_allclose(Z, X)


def test_rlace_finds_the_difference_of_means_among_features_of_unequal_spread():
    X, labels = blobs(rows=1000, width=200, shift=12)
    X *= np.geomspace(1, 1e-3, 200)
    eraser = erasebench.eraser("rlace", steps=4000, tolerance=0, random_state=0)

    Z = eraser.fit_transform(X, concept=labels)

    before = np.linalg.norm(difference_of_means(X, labels))
    after = np.linalg.norm(difference_of_means(Z, labels))
    assert after < 0.03 * before


def test_rlace_removes_the_rank_it_is_given():
    X, labels = blobs()
    eraser = erasebench.eraser("rlace", rank=3, steps=50, random_state=0).fit(X, concept=labels)

    projection = eraser.transform(np.eye(8))
    assert_allclose(np.trace(projection), 8 - 3)
    with pytest.raises(erasebench.InputError, match="only 8 dimensions"):
        eraser.set_params(rank=9).fit(X, concept=labels)


def test_the_fantope_projection_gives_eigenvalues_from_0_to_1_that_sum_to_the_rank():
    assert_allclose(project_on_fantope(np.array([0.9, 0.5, 0.1]), 1), [0.7, 0.3, 0], atol=1e-12)
    assert_allclose(project_on_fantope(np.array([5.0, 0.2, 0.0]), 2), [1, 0.6, 0.4])
    assert_allclose(project_on_fantope(np.array([0.3, -4.0]), 2), [1, 1])


def test_rlaces_low_rank_step_equals_a_step_with_the_full_decomposition():
    rng = np.random.default_rng(0)
    vectors = np.linalg.qr(rng.normal(size=(30, 3))).Q
    values = np.array([0.2, 0.3, 0.5])
    left, right = rng.normal(size=(2, 30, 1)) / 8  # The step is the product left·rightᵀ.

    new_vectors, new_values = ascend(RelaxedProjection(vectors, values), left, right, 1)

    full_matrix = (vectors * values) @ vectors.T + (left @ right.T + right @ left.T) / 2
    eigenvalues, eigenvectors = np.linalg.eigh(full_matrix)
    expected = (eigenvectors * project_on_fantope(eigenvalues, 1)) @ eigenvectors.T
    assert_allclose((new_vectors * new_values) @ new_vectors.T, expected, atol=1e-10)


def test_random_output_is_standard_normal_and_unrelated_to_the_input():
    row_numbers = np.arange(4000.0)
    X = np.column_stack([row_numbers, np.zeros(4000), np.ones(4000)])

    Z = erasebench.eraser("random", random_state=0).fit_transform(X, concept=row_numbers < 2000)

    assert kstest(Z.ravel(), "norm").pvalue > 0.01
    previous_rows = np.roll(Z, 1, axis=0)
    correlations = np.corrcoef(np.column_stack([row_numbers, Z, previous_rows]).T)
    assert np.abs(correlations - np.eye(7)).max() < 0.06


def test_quantise_cuts_the_range_into_equally_wide_bins_as_the_paper_does():
    assert quantise(np.array([0, 0.05, 0.1, 0.95, 1]), 10).tolist() == [0, 0, 1, 9, 9]
    assert quantise(np.array([17, 50, 90]), 2).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "params"), [("inlp", {"rounds": 1}), ("rlace", {"steps": 50, "random_state": 0})]
)
def test_a_vector_gets_one_projection_per_binned_dimension_in_order(name, params):
    X, ratings, _ = make_concept("vector")
    eraser_by_dimension = [
        erasebench.eraser(name, **params).fit(X, concept=quantise(rating, 3))
        for rating in ratings.T
    ]
    expected = X
    for dimension_eraser in eraser_by_dimension:
        expected = dimension_eraser.transform(expected)

    eraser = erasebench.eraser(name, bins=3, **params)

    assert_allclose(eraser.fit_transform(X, concept=ratings), expected)
    # A continuous concept is treated as a vector with one dimension.
    expected_for_last = eraser_by_dimension[-1].transform(X)
    assert_allclose(eraser.fit_transform(X, concept=ratings[:, -1]), expected_for_last)


@pytest.mark.parametrize("name", ["leace", "inlp", "rlace"])
def test_nothing_is_written_into_a_dead_column(name):
    """Sentence encoders have columns of about 1e-33, which an attacker would scale up."""
    X, labels = blobs(rows=200)
    X[:, 3] *= 1e-33
    eraser = erasebench.eraser(name)
    eraser.set_params(**eraser.check_parameters)

    Z = eraser.fit_transform(X, concept=labels)

    assert np.abs(Z[:, 3]).max() < 1e-31


@pytest.mark.parametrize("narrowest_spread", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("unit", [1, 1e25, 1e-25])
def test_leace_fitted_on_many_float32_rows_is_as_exact_as_on_float64(narrowest_spread, unit):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    rotation = np.linalg.qr(rng.normal(size=(6, 6))).Q
    X = rng.normal(size=(20_000, 6))
    X[:, -1] += labels  # The concept lies in the narrowest direction.
    spreads = np.geomspace(1, narrowest_spread, 6)
    X_float32 = ((unit * X * spreads) @ rotation).astype(np.float32)
    X_float64 = X_float32.astype(float)
    eraser = erasebench.eraser("leace", shrinkage=False)

    Z = eraser.fit(X_float32, concept=labels).transform(X_float64)

    assert np.abs(difference_of_means(Z, labels)).max() < 1e-11 * unit
    assert_allclose(Z, eraser.fit_transform(X_float64, concept=labels), atol=1e-3 * unit)


def test_leace_on_many_float32_rows_keeps_a_constant_column_and_erases_a_faint_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    X = rng.normal(size=(20_000, 40)) + labels[:, None]
    X[:, 0] = 0.3
    X[:, 1] *= 1e-30
    X = X.astype(np.float32)
    eraser = erasebench.eraser("leace")
    eraser.evens_scales = False

    Z = eraser.fit(X, concept=labels).transform(X.astype(float))

    assert np.ptp(Z[:, 0]) == 0
    assert abs(np.corrcoef(1e30 * Z[:, 1], labels)[0, 1]) < 1e-6
