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


def readable(model, Z, labels):
    """A scale-free linear probe's score on the second half of the rows."""
    half = len(Z) // 2
    probe = make_pipeline(StandardScaler(), model).fit(Z[:half], labels[:half])
    return probe.score(Z[half:], labels[half:])


def fit_on_half(name, X, labels, **params):
    eraser = erasebench.eraser(name, random_state=0, **params)
    eraser.fit(X[: len(X) // 2], concept=labels[: len(X) // 2])
    return eraser.transform(X, **({"concept": labels} if eraser.needs_concept else {}))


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
    Z = fit_on_half(name, X, labels, **params)
    assert readable(LogisticRegression(), X, labels) > 0.98
    assert readable(LogisticRegression(), Z, labels) < 0.8
    assert alignment(X[1000:], Z[1000:], 10) > 0.05  # Chance is 0.01.


@pytest.mark.parametrize("kernel", ["gaussian", "laplace", "cauchy"])
@pytest.mark.parametrize("columns", [1, 3])
def test_kram_erases_continuous_and_vector_concepts(kernel, columns):
    rng = np.random.default_rng(0)
    concept = rng.random((1600, 1)) if columns == 1 else normalize(rng.normal(size=(1600, 3)))
    X = rng.normal(size=(1600, 40)) + 2 * concept @ rng.normal(size=(columns, 40))
    Z = fit_on_half("kram", X, concept, kernel=kernel, epochs=35)
    assert readable(RidgeCV(), X, concept) > 0.85
    assert readable(RidgeCV(), Z, concept) < 0.5


def test_own_kernels_match_the_built_in_ones():
    X, labels = blobs(rows=200)
    share = np.linspace(0, 1, 200)
    cases = [
        (labels, lambda a, b: a[:, None] == b),
        (share, lambda a, b: np.exp(-(((a[:, None] - b) / (0.3 * np.ptp(share[:100]))) ** 2) / 2)),
    ]
    for concept, kernel in cases:
        own = fit_on_half("kram", X, concept, epochs=3, kernel=kernel)
        assert_allclose(own, fit_on_half("kram", X, concept, epochs=3), atol=1e-2)
    other = fit_on_half("kram", X, share, epochs=3, kernel=lambda a, b: a[:, None] == b)
    assert not np.allclose(other, own, atol=1e-2)


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        (lambda a, b: a == b, "shape"),
        (lambda a, b: 2.0 * (a[:, None] == b), r"k\(a, a\) = 1"),
        (lambda a, b: 1.0 + (a[:, None] != b), "not positive semi-definite"),
    ],
)
def test_a_wrong_kernel_is_refused(kernel, fault):
    with pytest.raises(erasebench.InputError, match=fault):
        fit_on_half("kram", *blobs(), kernel=kernel)


def test_kram_linear_is_affine():
    X, labels = blobs()
    eraser = erasebench.eraser("kram-linear", epochs=2, random_state=0).fit(X, concept=labels)
    mixed = eraser.transform(3 * X[:50] - 2 * X[50:100])
    assert_allclose(
        mixed, 3 * eraser.transform(X[:50]) - 2 * eraser.transform(X[50:100]), atol=1e-3
    )


@pytest.mark.parametrize("name", ["kram", "farm"])
def test_the_output_has_the_spread_of_the_input_whatever_its_unit(name):
    X, labels = blobs()
    Z = fit_on_half(name, X, labels, epochs=3)
    assert_allclose(Z[:200].var(axis=0).sum(), X[:200].var(axis=0).sum(), rtol=1e-4)
    assert_allclose(fit_on_half(name, X * 1e-4 + 7, labels, epochs=3) * 1e4, Z, atol=1e-2)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        fit_on_half("kram", *blobs(), learning_rate=1e12)


@pytest.mark.parametrize("kernel", ["rbf", "laplace", "polynomial"])
def test_nystroem_features_reproduce_the_kernel_on_the_landmarks(kernel):
    landmarks = normalize(blobs(rows=20)[0])
    distances = np.linalg.norm(landmarks[:, None] - landmarks, axis=2)
    expected = {
        "rbf": np.exp(-0.2 * distances**2),
        "laplace": np.exp(-0.2 * distances),
        "polynomial": (0.2 * landmarks @ landmarks.T + 1) ** 3,
    }
    features = Nystroem(landmarks, kernel, 0.2)(torch.tensor(landmarks).float())
    assert_allclose(features @ features.T, expected[kernel], atol=1e-3)
