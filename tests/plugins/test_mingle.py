"""The eraser `mingle` hides means, spreads and clusters from stock models, on new rows."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_sylvester
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import balanced_accuracy_score

import erasebench
from erasebench_plugins.erasers.mingle_steps.moves import ClusterMove, Labels, SpreadMove

TRAIN = slice(3000)
KNOWN = slice(3000, 5000)
TEST = slice(5000, 8000)


def rows_of(kind):
    """Return 8,000 rows, of which the first four columns tell the class. The rest are free."""
    rng = np.random.default_rng(0)
    concept = rng.integers(2, size=8000)
    X = rng.normal(size=(8000, 16))
    if kind == "mean":
        X[:, 0] += 3 * concept
    elif kind == "spread":
        X[:, :4] *= 0.5 + concept[:, None]
    else:  # Four clusters, of which the opposite ones share a class.
        first = rng.choice([-1, 1], size=8000)
        X[:, 0] += 2 * first
        X[:, 1] += 2 * first * (2 * concept - 1)
    return X.astype(np.float32), concept


@cache
def fitted(kind, noise=0.15):
    X, concept = rows_of(kind)
    eraser = erasebench.eraser("mingle", noise=noise, steps=400, random_state=0)
    return eraser.fit(X[TRAIN], concept=concept[TRAIN])


def leakage(Z, concept):
    model = ExtraTreesClassifier(60, min_samples_leaf=5, random_state=0)
    guesses = model.fit(Z[KNOWN], concept[KNOWN]).predict(Z[TEST])
    return abs(2 * balanced_accuracy_score(concept[TEST], guesses) - 1)


def correlation_of_free_columns(X, Z):
    return np.corrcoef(X[TEST, 4:].ravel(), Z[TEST, 4:].ravel())[0, 1]


@pytest.mark.parametrize("kind", ["mean", "spread", "clusters"])
def test_the_concept_goes_and_the_free_columns_stay(kind):
    X, concept = rows_of(kind)

    Z = fitted(kind).transform(X)

    assert leakage(X, concept) > 0.7
    assert leakage(Z, concept) < 0.15
    assert correlation_of_free_columns(X, Z) > 0.8


def test_a_number_is_hidden():
    X, _ = rows_of("mean")
    concept = X[:, 1] + 0.3 * np.random.default_rng(1).normal(size=len(X))
    eraser = erasebench.eraser("mingle", steps=400, random_state=0)

    Z = eraser.fit(X[TRAIN], concept=concept[TRAIN]).transform(X)

    model = ExtraTreesRegressor(40, min_samples_leaf=10, random_state=0)
    assert model.fit(Z[KNOWN], concept[KNOWN]).score(Z[TEST], concept[TEST]) < 0.05
    assert correlation_of_free_columns(X, Z) > 0.8


def test_more_noise_keeps_less_and_stays_calibrated():
    X, _ = rows_of("mean")
    correlations = []
    for noise in (0.0, 0.15, 0.6):
        Z = fitted("mean", noise).transform(X)
        correlations.append(correlation_of_free_columns(X, Z))
        slope, _ = np.polyfit(Z[TEST, 4:].ravel(), X[TEST, 4:].ravel(), 1)
        assert slope == pytest.approx(1, abs=0.05)

    assert correlations == sorted(correlations, reverse=True)
    assert not fitted("mean", 0.0).caveats()
    assert "can remove the protection" in fitted("mean").caveats()[0]


def test_the_spread_move_solves_the_equation_of_gaussian_transport():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 3)) * 30  # Far above the floor.
    on_axes = rng.normal(size=(500, 1))
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred / 500

    move = SpreadMove(torch.tensor(points), Labels(None, torch.tensor(on_axes), None))

    expected = solve_sylvester(covariance, covariance, (centred * on_axes).T @ centred / 500)
    assert_allclose(move.maps[0], expected, atol=1e-3)


def test_an_anchor_stands_for_at_least_eight_different_rows():
    torch.manual_seed(0)
    distinct = torch.nn.functional.normalize(torch.randn(300, 20))
    points = torch.cat([distinct, distinct[:10].repeat(19, 1)])
    weights = torch.ones(len(points))
    weights[:10] = weights[300:] = 1 / 20
    labels = Labels(torch.ones(len(points), 1), None, weights)

    move = ClusterMove(points, labels, sharpness=1)

    assert len(move.anchors) > 5
    assert move.masses.min() >= 8
    assert move.masses.sum() == len(points)
    assert (move.anchors @ points.T).max() < 0.999


def test_a_refit_with_a_remembered_flow_gives_what_a_first_fit_gives():
    X, concept = rows_of("mean")
    outputs = []
    for labels in (concept[:300], X[:300, 1] > 0, concept[:300]):
        eraser = erasebench.eraser("mingle", rounds=2, steps=50, random_state=1)
        outputs.append(eraser.fit(X[:300], concept=labels).transform(X[TEST]))

    assert_array_equal(outputs[0], outputs[2])
    assert not np.allclose(outputs[0], outputs[1])


def test_onnx_gives_the_same_rows(cli):
    X, concept = rows_of("mean")
    eraser = erasebench.eraser("mingle", rounds=2, steps=50, random_state=0)
    eraser.fit(X[:500], concept=concept[:500]).save("e.st")

    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")

    [shipped] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": X[TEST]})
    assert_allclose(shipped, eraser.transform(X[TEST]), atol=1e-4)
