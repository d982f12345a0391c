"""The conditional autoencoder: its HSIC, what it erases, and how it steers."""

from functools import cache
from itertools import permutations

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

import erasebench
from erasebench_plugins.erasers.conditional_ae import dependence
from erasebench_plugins.erasers.neural.hsic import gaussian_kernel, normalised_hsic
from erasebench_plugins.numerics import training


def make_eraser(**parameters):
    """Return a seeded conditional autoencoder that is small enough to fit in a second."""
    small = {"hidden": 32, "batch_size": 128, "steps": 150}
    return erasebench.eraser("conditional-ae", random_state=0, **small | parameters)


def hsic_by_definition(K, L):
    """Return the mean of the terms of HSIC over all choices of four different rows."""
    choices = permutations(range(len(K)), 4)
    return np.mean([K[i, j] * (L[i, j] + L[p, q] - 2 * L[i, p]) for i, j, p, q in choices])


def test_hsic_matches_its_definition():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(9, 3))
    a = z[:, :2] + rng.normal(size=(9, 2))
    squared_distances = cdist(z, z, "sqeuclidean")
    K = np.exp(-4 * squared_distances / squared_distances.mean())
    L = a @ a.T
    expected = hsic_by_definition(K, L) / np.sqrt(
        hsic_by_definition(K, K) * hsic_by_definition(L, L)
    )

    hsic = normalised_hsic(gaussian_kernel(torch.tensor(z), 4), torch.tensor(L))

    assert hsic.item() == pytest.approx(expected)


def test_the_penalty_sees_a_nonlinear_concept_and_shrinking_does_not_evade_it():
    z = torch.tensor(np.random.default_rng(0).normal(size=(600, 3)), dtype=torch.float32)
    a = z[:, :1].abs()  # This does not correlate with any column of z.
    penalty = dependence(z, a).item()

    assert penalty > 0.05
    assert abs(dependence(z, a.flip(0)).item()) < 0.01
    assert dependence(1e-3 * z, a).item() == pytest.approx(penalty, rel=1e-3)
    assert dependence(z * torch.tensor([0.2, 1, 1]), a).item() > 0.8 * penalty


@cache
def classes_of_unequal_spread():
    """Return X and labels for two Gaussian classes that differ in their means and variances."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 8))
    X[labels == 1, 1:4] *= 3
    X[:, 0] += 6 * labels
    return X, labels


@cache
def fitted_eraser():
    """Return an eraser that was fitted on the first 1,000 of those rows. Tests share it."""
    X, labels = classes_of_unequal_spread()
    return make_eraser().fit(X[:1000], concept=labels[:1000])


def quadratic_accuracy(Z, labels):
    """Train a Gaussian classifier on the first half of the rows, and score it on the second."""
    half = len(Z) // 2
    classifier = QuadraticDiscriminantAnalysis(reg_param=1e-3).fit(Z[:half], labels[:half])
    return classifier.score(Z[half:], labels[half:])


def test_it_hides_variances_that_leace_leaves_and_keeps_the_other_columns():
    X, labels = classes_of_unequal_spread()
    new_X = X[1000:]
    leace = erasebench.eraser("leace").fit(X[:1000], concept=labels[:1000])

    Z = fitted_eraser().transform(new_X)

    assert quadratic_accuracy(leace.transform(new_X), labels[1000:]) > 0.85
    assert quadratic_accuracy(Z, labels[1000:]) < 0.7
    unrelated = new_X[:, 4:]
    weights, *_ = np.linalg.lstsq(Z, unrelated, rcond=None)
    assert np.square(Z @ weights - unrelated).mean() < 0.2  # The columns have variance 1.


def test_steering_gives_rows_the_mean_and_spread_of_the_other_class():
    X, labels = classes_of_unequal_spread()
    classifier = QuadraticDiscriminantAnalysis().fit(X[:1000], labels[:1000])
    rows = X[1000:][labels[1000:] == 0]

    steered = fitted_eraser().steer(rows, to=1)
    rebuilt = fitted_eraser().steer(rows, to=0)

    assert classifier.predict(steered).mean() > 0.95
    assert classifier.predict(rebuilt).mean() < 0.05
    assert steered[:, 1:4].std() > 2 * rebuilt[:, 1:4].std()
    assert np.corrcoef(steered[:, 7], rows[:, 7])[0, 1] > 0.9


@pytest.mark.parametrize("target", [70.0, [70.0, 5.0]])
def test_a_saved_eraser_steers_to_a_number_or_vector_in_the_inputs_units(target, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, size=300)
    X = rng.normal(size=(300, 4))
    X[:, 0] = 1000 * (age + X[:, 0])  # This column is so wide that the columns are evened.
    # The vector's second dimension is constant.
    concept = age if np.isscalar(target) else np.column_stack([age, np.full(300, 5.0)])
    make_eraser(steps=10).fit(X, concept=concept).save(tmp_path / "e.safetensors")
    eraser = erasebench.load(tmp_path / "e.safetensors")

    steered = eraser.steer(X, to=target)

    assert eraser.input_scales is not None
    assert steered.shape == X.shape
    assert steered[:, 0].mean() == pytest.approx(70_000, rel=0.05)
    for wrong_target in ("old", np.nan, [1, 2, 3]):
        with pytest.raises(erasebench.InputError, match="one finite number for each"):
            eraser.steer(X, to=wrong_target)


@pytest.mark.parametrize("wrong_class", [2, "F", np.array([0, 1])])
def test_steering_to_an_unknown_class_names_the_classes(wrong_class):
    X, _ = classes_of_unequal_spread()
    with pytest.raises(erasebench.InputError, match=r"one of the classes \(0, 1\)"):
        fitted_eraser().steer(X, to=wrong_class)


def test_the_default_code_is_narrow_only_if_few_directions_hold_the_variance():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    even_X = rng.normal(size=(1000, 80))
    concentrated_X = even_X * np.where(np.arange(80) < 5, 1, 0.1)
    eraser = make_eraser(steps=1)

    assert eraser.fit_transform(even_X, concept=labels).shape[1] == 80
    assert eraser.fit_transform(concentrated_X, concept=labels).shape[1] == 12


def test_a_wide_code_ships_to_onnx(tmp_path):
    """A wide code is scaled to a fixed length, which the tests on narrow rows never reach."""
    X = np.random.default_rng(0).normal(size=(200, 70)).astype(np.float32)
    eraser = make_eraser(steps=3, code=70).fit(X, concept=X[:, :2])
    eraser.save(tmp_path / "e.safetensors")

    erasebench.ship(tmp_path / "e.safetensors", to="onnx", out=tmp_path / "e.onnx")

    [shipped] = onnxruntime.InferenceSession(tmp_path / "e.onnx").run(None, {"X": X[:5]})
    assert_allclose(shipped, eraser.transform(X[:5]), atol=1e-4)


def test_more_rows_add_neither_steps_beyond_the_cap_nor_stored_values(monkeypatch, tmp_path):
    step_counts = []
    monkeypatch.setattr(training, "minimise", lambda *_, steps, **__: step_counts.append(steps))
    file_sizes = []
    for n_rows in (10_000, 40_000):
        X = np.random.default_rng(0).normal(size=(n_rows, 4))
        eraser = erasebench.eraser("conditional-ae").fit(X, concept=X[:, 0] > 0)
        eraser.save(tmp_path / "e.safetensors")
        file_sizes.append((tmp_path / "e.safetensors").stat().st_size)

    assert step_counts == [1000, 1000]
    assert file_sizes[1] == pytest.approx(file_sizes[0], abs=64)
