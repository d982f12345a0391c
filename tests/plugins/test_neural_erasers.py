"""The erasers that train a network, and KRaM above all, erase the concept and keep neighbours."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import erasebench
from erasebench_plugins.erasers.kce import Nystroem
from erasebench_plugins.metrics.alignment import alignment
from toys import blobs


def probe_score(model, Z, labels):
    """Fit the model on the first half of Z, standardised, and return its score on the second."""
    half = len(Z) // 2
    probe = make_pipeline(StandardScaler(), model).fit(Z[:half], labels[:half])
    return probe.score(Z[half:], labels[half:])


def fit_on_half_and_erase(name, X, labels, **params):
    """Fit the named eraser on the first half of the rows, and return its output for all rows."""
    half = len(X) // 2
    eraser = erasebench.eraser(name, random_state=0, **params)
    eraser.fit(X[:half], concept=labels[:half])
    if eraser.needs_concept:
        return eraser.transform(X, concept=labels)
    return eraser.transform(X)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("kram", {"epochs": 60}),
        pytest.param("kram-linear", {}, marks=pytest.mark.slow),
        ("farm", {"epochs": 50}),
        pytest.param("mine", {"epochs": 250}, marks=pytest.mark.slow),
        pytest.param("infonce", {"epochs": 150}, marks=pytest.mark.slow),
        pytest.param("club", {"epochs": 150}, marks=pytest.mark.slow),
        pytest.param("knife", {"epochs": 150}, marks=pytest.mark.slow),
        ("ccl", {"epochs": 25}),
        ("icvae", {"epochs": 40}),
        ("mifr", {"epochs": 90}),
        ("kce", {"steps": 250, "game_steps": 1500, "landmarks": 64, "hidden": 64}),
    ],
)
def test_classes_become_hard_to_read_and_neighbours_survive(name, params):
    X, labels = blobs(rows=2000, width=32, shift=4)

    Z = fit_on_half_and_erase(name, X, labels, **params)

    assert probe_score(LogisticRegression(), X, labels) > 0.98
    assert probe_score(LogisticRegression(), Z, labels) < 0.8
    # This is the share of each row's 10 nearest neighbours that it keeps. Chance is 0.01.
    assert alignment(X[1000:], Z[1000:], 10) > 0.05


@pytest.mark.parametrize("kernel", ["gaussian", "laplace", "cauchy"])
@pytest.mark.parametrize("columns", [1, 3])
def test_kram_erases_continuous_and_vector_concepts(kernel, columns):
    rng = np.random.default_rng(0)
    concept = rng.random((1600, 1)) if columns == 1 else normalize(rng.normal(size=(1600, 3)))
    noise = rng.normal(size=(1600, 40))
    X = noise + 2 * concept @ rng.normal(size=(columns, 40))

    Z = fit_on_half_and_erase("kram", X, concept, kernel=kernel, epochs=35)

    assert probe_score(RidgeCV(), X, concept) > 0.85
    assert probe_score(RidgeCV(), Z, concept) < 0.5


def equality_kernel(a, b):
    """Return the matrix that says, for each value of a and each of b, whether they are equal."""
    return a[:, None] == b


def test_a_users_equality_kernel_matches_krams_default_for_classes():
    X, labels = blobs(rows=200)

    with_users_kernel = fit_on_half_and_erase("kram", X, labels, epochs=3, kernel=equality_kernel)
    with_default = fit_on_half_and_erase("kram", X, labels, epochs=3)

    assert_allclose(with_users_kernel, with_default, atol=1e-2)


def test_a_users_gaussian_kernel_matches_krams_default_for_numbers():
    X, _ = blobs(rows=200)
    concept = np.linspace(0, 1, 200)
    default_bandwidth = 0.3 * np.ptp(concept[:100])  # It is a share of the train rows' range.

    def gaussian_kernel(a, b):
        """Return the Gaussian similarity between each value of a and each of b."""
        distances = (a[:, None] - b) / default_bandwidth
        return np.exp(-(distances**2) / 2)

    with_gaussian = fit_on_half_and_erase("kram", X, concept, epochs=3, kernel=gaussian_kernel)
    with_default = fit_on_half_and_erase("kram", X, concept, epochs=3)
    assert_allclose(with_gaussian, with_default, atol=1e-2)

    # The outputs do not agree merely because the kernel is ignored.
    with_equality = fit_on_half_and_erase("kram", X, concept, epochs=3, kernel=equality_kernel)
    assert not np.allclose(with_equality, with_gaussian, atol=1e-2)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b: a == b, "shape"),
        (lambda a, b: 2.0 * (a[:, None] == b), r"k\(a, a\) = 1"),
        (lambda a, b: 1.0 + (a[:, None] != b), "not positive semi-definite"),
    ],
)
def test_a_wrong_kernel_is_refused(kernel, message):
    X, labels = blobs()
    with pytest.raises(erasebench.InputError, match=message):
        fit_on_half_and_erase("kram", X, labels, kernel=kernel)


def test_kram_linear_is_affine():
    X, labels = blobs()
    eraser = erasebench.eraser("kram-linear", epochs=2, random_state=0).fit(X, concept=labels)
    A = X[:50]
    B = X[50:100]

    # An affine map preserves any combination whose weights sum to 1.
    expected = 3 * eraser.transform(A) - 2 * eraser.transform(B)
    assert_allclose(eraser.transform(3 * A - 2 * B), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["kram", "farm"])
def test_the_output_has_the_spread_of_the_input_whatever_its_unit(name):
    X, labels = blobs()

    Z = fit_on_half_and_erase(name, X, labels, epochs=3)
    Z_in_small_unit = fit_on_half_and_erase(name, X * 1e-4 + 7, labels, epochs=3)

    train = slice(200)
    assert_allclose(Z[train].var(axis=0).sum(), X[train].var(axis=0).sum(), rtol=1e-4)
    assert_allclose(Z_in_small_unit * 1e4, Z, atol=1e-2)


def test_training_that_diverges_raises_an_error():
    X, labels = blobs()
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        fit_on_half_and_erase("kram", X, labels, learning_rate=1e12)


@pytest.mark.parametrize("kernel", ["rbf", "laplace", "polynomial"])
def test_nystroem_features_reproduce_the_kernel_on_the_landmarks(kernel):
    X, _ = blobs(rows=20)
    landmarks = normalize(X)
    gamma = 0.2
    distances = np.linalg.norm(landmarks[:, None] - landmarks, axis=2)
    expected_by_kernel = {
        "rbf": np.exp(-gamma * distances**2),
        "laplace": np.exp(-gamma * distances),
        "polynomial": (gamma * landmarks @ landmarks.T + 1) ** 3,
    }

    features = Nystroem(landmarks, kernel, gamma)(torch.tensor(landmarks).float())

    assert_allclose(features @ features.T, expected_by_kernel[kernel], atol=1e-3)
