"""What the transport eraser and its steps promise."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from auditing import audited, leakage, measure, retention
from erasebench_plugins.erasers.transport_steps import moment_matching
from erasebench_plugins.erasers.transport_steps.algebra import fit_ridge, unit_length
from erasebench_plugins.erasers.transport_steps.axis_selection import select_axes
from erasebench_plugins.erasers.transport_steps.groups import group_concept
from erasebench_plugins.erasers.transport_steps.model_selection import trade_off_score
from erasebench_plugins.erasers.transport_steps.recipes import MapBuilder, MapRecipe
from erasebench_plugins.numerics.training import torch_seed
from panels import leaks


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(X, labels, **parameters):
    """On the half of the rows that the audit takes for the eraser's own."""
    eraser = erasebench.eraser("transport", **{"random_state": 0, "steps": 20} | parameters)
    return eraser.fit(X[: len(X) // 2], concept=labels[: len(X) // 2])


def by_recipe(recipe, X, labels, steps=0):
    x, half = torch.tensor((X - X.mean(axis=0)) / X.std()), len(X) // 2
    with torch_seed(0, "cpu"):
        return (
            MapBuilder(x[:half], erasebench.Concept(labels[:half]), steps).build(recipe)(x).numpy()
        )


def two_classes(rows, width):
    """Far apart along the first column, so that the class is easy to guess."""
    X, labels = normal(rows, width), np.arange(rows) % 2
    X[:, 0] += 8 * labels
    return X, labels


def clustered(rows=1600, width=12, spread=0.45):
    """Each class has its own clusters, which no mean or covariance describes."""
    X, labels = two_classes(rows, width)
    X[:, 1:] = spread * X[:, 1:] + normal(40, width - 1, seed=1)[np.arange(rows) % 40]
    return X, labels


def test_the_gaussian_map_reaches_its_target_and_is_the_least_move():
    root, spreads = torch.tensor(normal(5, 9)), torch.arange(1.0, 6).double()
    covariance = root @ root.T
    move = moment_matching.transport_to_diagonal(covariance, spreads)
    assert_allclose(move.T @ covariance @ move, torch.diag(spreads**2), atol=1e-8)
    # Of all the maps that do so, only the optimal one is symmetric and positive (Brenier).
    assert_allclose(move, move.T, atol=1e-10)
    assert torch.linalg.eigvalsh(move).min() > 0


@pytest.mark.parametrize("width", [6, 60], ids=["tall", "wide"])
def test_the_left_out_error_is_not_flattered_by_the_fit(width):
    features = torch.tensor(normal(40, width))
    targets = features[:, :1] + 0.5 * torch.tensor(normal(40, 1, seed=1))
    fit = fit_ridge(features, targets - targets.mean())
    seen = (features @ fit.slopes + fit.intercept - (targets - targets.mean())).square().mean()
    assert seen < 0.9 * fit.error
    noise = torch.tensor(normal(40, 1, seed=2))
    assert fit_ridge(features, noise - noise.mean()).error > 0.8 * noise.var()


def test_a_covariance_that_differs_is_matched_on_new_rows():
    X, labels = two_classes(3000, 10)
    X[labels == 1, 1:3] *= 3
    Z = by_recipe(MapRecipe(), X, labels)
    assert leaks(audited(X, X[:, 1:], labels), 0.4)
    assert leakage(Z, labels) < 0.15


def test_a_covariance_that_differs_by_luck_is_left_alone():
    rows = torch.tensor(normal(300, 60))
    labels = group_concept(erasebench.Concept(np.arange(300) % 2))
    with torch_seed(0, "cpu"):
        step = moment_matching.fit_gaussian_transport(rows, labels)
    # Matching the samples would stretch some axes by a half.
    assert (step.maps - torch.eye(60)).abs().square().sum(dim=1).mean().sqrt() < 0.08


def test_the_flow_removes_clusters_that_moments_miss():
    X, labels = clustered(rows=2400, width=24, spread=1)
    without, flowed = (by_recipe(MapRecipe(flows=each), X, labels) for each in (False, True))
    assert leaks(audited(X, without, labels), leakage(flowed, labels) + 0.2)
    assert retention(X, flowed, labels) > 0.45


def test_narrowing_drops_the_telling_axis_before_a_smaller_harmless_one():
    rows, labels = normal(4000, 12), np.arange(4000) % 2
    rows[:, 0] *= 1.1 * np.sqrt(2) * labels
    axes = select_axes(torch.tensor(rows), group_concept(erasebench.Concept(labels)), 11)
    weights = axes.norm(dim=1)
    assert weights[0] < 0.4
    assert weights[1:].min() > 0.85


def test_the_network_merges_rows_whose_categories_spell_the_concept():
    rng = np.random.default_rng(0)
    category = rng.integers(8, size=1600)
    X, labels = np.hstack([normal(1600, 4), 2 * np.eye(8)[category]]), category % 2
    Z = by_recipe(MapRecipe("network", 4), X, labels, steps=150)
    assert leakage(Z, labels) < 0.25
    # The classes have no category in common, so only neighbours within them mean much.
    assert measure("retention", audited(X, Z, labels)).details["side"]["within"].value > 0.3


def test_a_number_that_sets_mean_and_variance_goes_after_any_affine_map():
    a = np.random.default_rng(1).uniform(size=2400)
    X = (a[:, None] + np.sqrt(a[:, None]) * normal(2400, 60)) @ normal(60, 60, seed=2) + 5
    Z = fitted(X, a).transform(X)
    assert leakage(Z, a) < 0.1
    assert retention(X, Z, a) > 0.75


def test_a_vector_that_scales_groups_of_columns_goes():
    a = np.random.default_rng(1).uniform(0.05, 1, size=(2000, 2))
    X = np.sqrt(np.repeat(a, 20, axis=1)) * normal(2000, 40)
    assert leaks(audited(X, unit_length(torch.tensor(X)).numpy(), a), 0.25)
    assert leakage(fitted(X, a).transform(X), a) < 0.1


@pytest.mark.slow
def test_strength_trades_neighbours_for_erasure():
    X, labels = clustered(width=24)
    gentle, strong = (fitted(X, labels, strength=each).transform(X) for each in (0, 1))
    assert leakage(strong, labels) < leakage(gentle, labels) - 0.1
    assert retention(X, strong, labels) < retention(X, gentle, labels) - 0.05


def test_a_rising_strength_passes_through_the_middle_of_the_trade_off():
    offers = [(0.9, 0.58), (0.6, 0.72), (0.35, 0.85)]
    winners = [max(offers, key=lambda pair: trade_off_score(*pair, each)) for each in (0, 0.8, 1)]
    assert winners == offers


def test_neighbours_are_given_up_only_for_a_clear_gain():
    wide = trade_off_score(kept=0.86, removed=0.70, strength=0.8)
    assert trade_off_score(0.64, 0.72, 0.8) < wide < trade_off_score(0.64, 0.80, 0.8)


def test_units_and_dead_columns_change_nothing():
    X, labels = clustered(rows=400)
    dead = 1e-33 * (labels[:, None] + normal(400, 3))
    padded = 1000 * np.hstack([X, dead]) + np.r_[np.full(12, 7), 0, 0, 0]
    plain, other = (fitted(each, labels, strength=0).transform(each) for each in (X, padded))
    assert other.shape == plain.shape
    assert_allclose(np.abs(other / 1000), np.abs(plain), atol=0.05 * plain.std())


def test_more_classes_than_columns_leave_an_output():
    labels = np.arange(800) % 40
    X = normal(800, 6) + normal(40, 6, seed=1)[labels]
    classes = erasebench.Concept(labels, "categorical")
    assert retention(X, fitted(X, classes, strength=0).transform(X), labels % 2) > 0.1


@pytest.mark.parametrize(
    "recipe",
    [MapRecipe("axes", 0.55, True), MapRecipe("rescaled", 1, True), MapRecipe("network", 4)],
)
def test_every_sort_of_map_saves_exports_and_ignores_its_batch(recipe, monkeypatch, tmp_path):
    monkeypatch.setattr("erasebench_plugins.erasers.transport.choose_recipe", lambda *_: recipe)
    X, labels = clustered(rows=600)
    X[labels == 1, 1:4] *= 3
    X = X.astype(np.float32)
    eraser = fitted(X, labels)
    Z = eraser.transform(X)
    assert_allclose(np.vstack([eraser.transform(row[None]) for row in X[:20]]), Z[:20], atol=1e-5)
    eraser.save(tmp_path / "eraser")
    assert_allclose(erasebench.load(tmp_path / "eraser").transform(X), Z, atol=1e-5)
    x = torch.tensor(X, requires_grad=True)
    z = eraser.to_torch()(x)
    assert_allclose(z.detach(), Z, atol=0.01 * Z.std())
    z[:, 0].sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.abs().max() > 0
