"""The eraser `mingle` hides means, spreads and clusters from stock models, on new rows."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.linalg import solve_sylvester
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import balanced_accuracy_score

import erasebench
from erasebench_plugins.erasers.transport_steps import moves
from erasebench_plugins.erasers.transport_steps.moves import (
    Labels,
    Prediction,
    SpreadMove,
    fit_cluster_move,
)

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
def fitted(kind, width=32):
    X, concept = rows_of(kind)
    eraser = erasebench.eraser("mingle", width=width, steps=400, random_state=0)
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


def test_a_round_moves_rows_only_a_little_even_if_each_family_of_rows_has_one_class():
    generator = torch.Generator().manual_seed(0)
    families = torch.arange(3000) % 100
    centres = torch.randn(100, 64, generator=generator)
    points = torch.nn.functional.normalize(
        centres[families] + torch.randn(3000, 64, generator=generator)
    )
    classes = torch.eye(2)[families % 2]
    labels = Labels(classes, classes[:, :1] - 0.5, torch.ones(3000))

    _, moved = fit_cluster_move(points, labels, Prediction(classes - 0.5, labels.on_axes), 16.0)

    assert 0.01 < (moved - points).norm(dim=1).mean() < 0.035


def test_moves_do_not_part_classes_that_differ_only_by_a_shift():
    """Once the shift's direction is gone, any leakage comes from undoing the train rows' luck."""
    X, concept = rows_of("mean")
    eraser = erasebench.eraser("mingle", steps=400, random_state=0)

    Z = eraser.fit(X[:600], concept=concept[:600]).transform(X)

    assert leakage(Z, concept) < 0.25
    assert correlation_of_free_columns(X, Z) > 0.9


def test_a_number_is_hidden():
    X, _ = rows_of("mean")
    concept = X[:, 1] + 0.3 * np.random.default_rng(1).normal(size=len(X))
    eraser = erasebench.eraser("mingle", steps=400, random_state=0)

    Z = eraser.fit(X[TRAIN], concept=concept[TRAIN]).transform(X)

    model = ExtraTreesRegressor(40, min_samples_leaf=10, random_state=0)
    assert model.fit(Z[KNOWN], concept[KNOWN]).score(Z[TEST], concept[TEST]) < 0.05
    assert correlation_of_free_columns(X, Z) > 0.8


def test_a_row_alone_gets_the_output_that_it_gets_in_a_batch():
    X, _ = rows_of("clusters")
    eraser = fitted("clusters")

    alone = np.concatenate([eraser.transform(row[None]) for row in X[:20]])

    assert_allclose(alone, eraser.transform(X)[:20], rtol=2e-7, atol=1e-9)


def test_fewer_axes_keep_less_and_stay_calibrated():
    X, _ = rows_of("mean")
    correlations = []
    for width in (32, 8, 3):
        Z = fitted("mean", width).transform(X)
        correlations.append(correlation_of_free_columns(X, Z))
        slope, _ = np.polyfit(Z[TEST, 4:].ravel(), X[TEST, 4:].ravel(), 1)
        assert slope == pytest.approx(1, abs=0.15)
        assert np.linalg.matrix_rank(Z - Z.mean(axis=0), rtol=1e-4) == min(width, 15)

    assert correlations == sorted(correlations, reverse=True)


def test_the_spread_move_solves_the_equation_of_gaussian_transport():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    on_axes = rng.choice([-1.0, 1.0], size=(50_000, 1))
    points = rng.normal(size=(50_000, 3)) * (2 + on_axes * [1, -0.5, 0.8]) @ rng.normal(size=(3, 3))
    centred = 30 * (points - points.mean(axis=0))  # This is far above the floor on variances.
    covariance = centred.T @ centred / len(points)
    excess = (centred * on_axes).T @ centred / len(points)

    move = SpreadMove(torch.tensor(centred), Labels(None, torch.tensor(on_axes), None))

    assert_allclose(move.maps[0], solve_sylvester(covariance, covariance, excess), atol=2e-3)


def made_up_rows(points, weights):
    """Return random labels of two classes for the points, and a prediction that equals them."""
    memberships = torch.randn(len(points), 2).softmax(dim=1)
    leans = memberships - memberships.mean(dim=0)
    return Labels(memberships, leans, weights), Prediction(leans, leans)


def test_an_anchor_stands_for_at_least_eight_different_rows():
    torch.manual_seed(0)
    distinct = torch.nn.functional.normalize(torch.randn(300, 20))
    points = torch.cat([distinct, distinct[:10].repeat(19, 1)])
    weights = torch.ones(len(points))
    weights[:10] = weights[300:] = 1 / 20

    move, _ = fit_cluster_move(points, *made_up_rows(points, weights), sharpness=1)

    assert len(move.anchors) > 5
    assert move.masses.sum(dim=1).min() > 7.99
    assert move.masses.sum() == pytest.approx(len(points))
    assert (move.anchors @ points.T).max() < 0.999


def test_a_train_row_moves_as_it_would_if_it_were_new(monkeypatch):
    torch.manual_seed(0)
    points = torch.nn.functional.normalize(torch.randn(60, 5))
    labels, prediction = made_up_rows(points, torch.ones(60))
    monkeypatch.setattr(
        moves, "_cluster_with_classes", lambda points, *_: torch.arange(len(points)) % 4
    )
    monkeypatch.setattr(moves, "_trust", lambda *_: 1)

    _, as_train_rows = fit_cluster_move(points, labels, prediction, sharpness=3)
    without_last, _ = fit_cluster_move(
        points[:-1],
        Labels(*(part[:-1] for part in labels)),
        Prediction(*(part[:-1] for part in prediction)),
        sharpness=3,
    )

    assert_allclose(as_train_rows[-1], without_last(points, prediction)[-1], atol=1e-5)


def test_onnx_gives_the_same_rows(cli):
    X, concept = rows_of("mean")
    eraser = erasebench.eraser("mingle", rounds=2, steps=50, random_state=0)
    eraser.fit(X[:500], concept=concept[:500]).save("e.st")

    cli("ship", "e.st", "--to=onnx", "--out=e.onnx")

    [shipped] = onnxruntime.InferenceSession("e.onnx").run(None, {"X": X[TEST]})
    assert_allclose(shipped, eraser.transform(X[TEST]), atol=1e-4)
