"""The default number of steps is capped, and the parameters of the authors' recipes work."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from erasebench_plugins.numerics import training
from toys import blobs

CAPPED = ["farm", "kram", "kram-linear", "mine", "club", "infonce", "knife", "ccl", "icvae", "mifr"]


@pytest.mark.parametrize(
    ("epochs", "rows", "steps"),
    [(None, 1000, 500), (None, 15_000, 1500), (None, 1_000_000, 5000), (100, 15_000, 7500)],
)
def test_only_the_default_training_is_capped_and_it_still_sees_every_row(epochs, rows, steps):
    assert training.count_steps(epochs, rows, batch_size=200) == steps


@pytest.mark.parametrize("name", [*CAPPED, "adversarial"])
def test_five_times_the_rows_take_no_more_steps(name, monkeypatch):
    steps = []
    monkeypatch.setattr(training, "minimise", lambda *_, **options: steps.append(options["steps"]))
    for rows in (4000, 20_000):
        rng = np.random.default_rng(0)
        eraser = erasebench.eraser(name, random_state=0)
        eraser.fit(rng.normal(size=(rows, 4)), concept=rng.integers(2, size=rows))
    assert steps == [1500, 1500]


@pytest.mark.parametrize(("decay", "distance"), [(False, 10.0), (True, 5.5)])
def test_the_learning_rate_is_constant_or_falls_along_a_cosine(decay, distance):
    weight = torch.zeros((), requires_grad=True)
    optimiser = torch.optim.SGD([weight], lr=1.0)
    training.minimise(lambda _: -weight, optimiser, rows=8, batch_size=4, steps=10, decay=decay)
    assert weight.item() == pytest.approx(distance)


def test_without_rescaling_the_output_is_the_networks_own():
    X, labels = blobs()
    X = 3 * X + 5
    eraser = erasebench.eraser("farm", rescale=False, epochs=1, random_state=0)
    Z = eraser.fit_transform(X, concept=labels)
    assert_allclose(Z, eraser.network_(torch.tensor(X).float()).detach(), atol=1e-5)


@pytest.mark.parametrize("relu", [False, True])
def test_the_linear_kram_is_affine_unless_it_has_the_authors_relu(relu):
    X, labels = blobs()
    eraser = erasebench.eraser("kram-linear", relu=relu, epochs=1, random_state=0)
    Z = eraser.fit_transform(X, concept=labels)
    midpoints = eraser.transform((X[:-1] + X[1:]) / 2)
    assert np.allclose(midpoints, (Z[:-1] + Z[1:]) / 2, atol=1e-4) != relu


def test_inlp_by_sgd_removes_a_direction_in_every_round():
    X, labels = blobs()
    eraser = erasebench.eraser("inlp", classifier="sgd", rounds=3, random_state=0)
    Z = eraser.fit_transform(X, concept=labels)
    assert np.linalg.matrix_rank(Z, tol=1e-3) == X.shape[1] - 3


def test_a_projection_that_removes_every_direction_leaves_no_rounding_errors():
    X, labels = blobs()
    eraser = erasebench.eraser("inlp", classifier="sgd", rounds=X.shape[1], random_state=0)
    assert not eraser.fit_transform(X, concept=labels).any()
