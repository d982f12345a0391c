"""The eraser `transport` and its steps keep their promises.

The eraser chooses among maps, each of which is built from a `MapRecipe`. `leakage` and `retention`
audit an output, and run from 0 to 1. `leaks(evaluation, bar)` says whether leakage exceeds `bar`.
The audit takes the first half of the rows as train rows, so all maps are fitted on that half.
"""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import erasebench
from auditing import leakage, make_evaluation, measure, retention
from erasebench.contracts.eraser import holds_training_rows
from erasebench_plugins.erasers.transport_steps import moment_matching
from erasebench_plugins.erasers.transport_steps.algebra import fit_ridge, unit_length
from erasebench_plugins.erasers.transport_steps.axis_selection import select_axes
from erasebench_plugins.erasers.transport_steps.groups import group_concept
from erasebench_plugins.erasers.transport_steps.model_selection import trade_off_score
from erasebench_plugins.erasers.transport_steps.recipes import MapBuilder, MapRecipe
from erasebench_plugins.numerics.training import torch_seed
from panels import leaks
from toys import ROOT


def normal(*shape, seed=0):
    """Return an array of standard normal values, which depends only on the shape and the seed."""
    return np.random.default_rng(seed).normal(size=shape)


def fit_transport(X, labels, **parameters):
    """Return the eraser `transport`, fitted briefly on the first half of the rows."""
    half = len(X) // 2
    eraser = erasebench.eraser("transport", random_state=0, steps=20, **parameters)
    return eraser.fit(X[:half], concept=labels[:half])


def erase_with_recipe(recipe, X, labels, steps=0):
    """Build the recipe's map on the first half of the rows, and return its output for all."""
    x = torch.tensor((X - X.mean(axis=0)) / X.std())
    half = len(X) // 2
    with torch_seed(0, "cpu"):
        builder = MapBuilder(x[:half], erasebench.Concept(labels[:half]), steps)
        erase = builder.build(recipe)
        return erase(x).numpy()


def two_classes(rows, width):
    """Return X and the labels of two classes that lie far apart along the first column."""
    X = normal(rows, width)
    labels = np.arange(rows) % 2
    X[:, 0] += 8 * labels
    return X, labels


def clustered_classes(rows=1600, width=12, spread=0.45):
    """Return X and the labels of two distant classes, each with 20 clusters of its own.

    No mean or covariance describes those clusters.
    """
    X, labels = two_classes(rows, width)
    centres = normal(40, width - 1, seed=1)
    X[:, 1:] = spread * X[:, 1:] + centres[np.arange(rows) % 40]
    return X, labels


def test_the_gaussian_map_reaches_its_target_and_is_the_least_move():
    root = torch.tensor(normal(5, 9))
    covariance = root @ root.T
    target_spreads = torch.arange(1.0, 6).double()

    matrix = moment_matching.transport_to_diagonal(covariance, target_spreads)

    assert_allclose(matrix.T @ covariance @ matrix, torch.diag(target_spreads**2), atol=1e-8)
    # Of all the maps that do so, only the optimal one is symmetric and positive (Brenier).
    assert_allclose(matrix, matrix.T, atol=1e-10)
    assert torch.linalg.eigvalsh(matrix).min() > 0


@pytest.mark.parametrize("width", [6, 60], ids=["tall", "wide"])
def test_a_ridge_fit_reports_its_leave_one_out_error_and_not_its_train_error(width):
    features = torch.tensor(normal(40, width))
    targets = features[:, :1] + 0.5 * torch.tensor(normal(40, 1, seed=1))
    targets = targets - targets.mean()

    fit = fit_ridge(features, targets)
    train_error = (features @ fit.slopes + fit.intercept - targets).square().mean()
    assert train_error < 0.9 * fit.error

    noise = torch.tensor(normal(40, 1, seed=2))
    fit_to_noise = fit_ridge(features, noise - noise.mean())
    assert fit_to_noise.error > 0.8 * noise.var()


def test_a_covariance_that_differs_is_matched_on_new_rows():
    X, labels = two_classes(3000, 10)
    X[labels == 1, 1:3] *= 3

    Z = erase_with_recipe(MapRecipe(), X, labels)

    without_shifted_column = X[:, 1:]
    assert leaks(make_evaluation(X, without_shifted_column, labels), 0.4)
    assert leakage(Z, labels) < 0.15


def test_a_covariance_that_differs_by_luck_is_left_alone():
    rows = torch.tensor(normal(300, 60))
    groups = group_concept(erasebench.Concept(np.arange(300) % 2))

    with torch_seed(0, "cpu"):
        step = moment_matching.fit_gaussian_transport(rows, groups)

    # Matching the samples would stretch some axes by a half.
    squared_changes = (step.maps - torch.eye(60)).abs().square().sum(dim=1)
    assert squared_changes.mean().sqrt() < 0.08


def test_the_flow_removes_clusters_that_moments_miss():
    X, labels = clustered_classes(rows=2400, width=24, spread=1)

    without_flow = erase_with_recipe(MapRecipe(flows=False), X, labels)
    with_flow = erase_with_recipe(MapRecipe(flows=True), X, labels)

    assert leaks(make_evaluation(X, without_flow, labels), leakage(with_flow, labels) + 0.2)
    assert retention(X, with_flow, labels) > 0.45


def test_the_flow_stores_only_means_of_several_rows():
    X, labels = clustered_classes(rows=1200)
    x = torch.tensor(X - X.mean(axis=0))

    with torch_seed(0, "cpu"):
        flow = MapBuilder(x, erasebench.Concept(labels), 0).build(MapRecipe(flows=True)).steps[-1]

    cluster_sizes = torch.cat([move.masses.sum(dim=1) for move in flow.moves])
    assert len(cluster_sizes) > 100
    assert cluster_sizes.min() > 7.9


def test_only_a_saved_eraser_of_revision_1_holds_training_rows():
    X, labels = clustered_classes(rows=400)
    saved = erasebench.load(ROOT / "tests/stored/erasers-v1/transport.safetensors")

    assert holds_training_rows(saved.eraser)
    assert not holds_training_rows(fit_transport(X, labels))


def test_selecting_axes_drops_the_one_that_reveals_the_class_before_a_smaller_harmless_one():
    rows = normal(4000, 12)
    labels = np.arange(4000) % 2
    # The first column is 0 in one class. Over all rows its spread is 1.1, and the others' is 1.
    rows[:, 0] *= 1.1 * np.sqrt(2) * labels

    axes = select_axes(torch.tensor(rows), group_concept(erasebench.Concept(labels)), 11)

    weight_by_column = axes.norm(dim=1)
    assert weight_by_column[0] < 0.4
    assert weight_by_column[1:].min() > 0.85


def test_the_network_merges_rows_whose_categories_determine_the_concept():
    category = np.random.default_rng(0).integers(8, size=1600)
    X = np.hstack([normal(1600, 4), 2 * np.eye(8)[category]])
    labels = category % 2

    Z = erase_with_recipe(MapRecipe(start="network", size=4), X, labels, steps=150)

    assert leakage(Z, labels) < 0.25
    # The classes have no category in common, so only neighbours within them mean much.
    details = measure("retention", make_evaluation(X, Z, labels)).details
    assert details["side"]["within"].value > 0.3


def test_a_number_that_sets_mean_and_variance_is_erased_after_any_affine_map():
    concept = np.random.default_rng(1).uniform(size=2400)
    unmixed = concept[:, None] + np.sqrt(concept[:, None]) * normal(2400, 60)
    X = unmixed @ normal(60, 60, seed=2) + 5

    Z = fit_transport(X, concept).transform(X)

    assert leakage(Z, concept) < 0.1
    assert retention(X, Z, concept) > 0.75


def test_a_vector_that_scales_groups_of_columns_is_erased():
    concept = np.random.default_rng(1).uniform(0.05, 1, size=(2000, 2))
    X = np.sqrt(np.repeat(concept, 20, axis=1)) * normal(2000, 40)
    # It is not enough to scale each row to length 1.
    normalised = unit_length(torch.tensor(X)).numpy()
    assert leaks(make_evaluation(X, normalised, concept), 0.25)

    Z = fit_transport(X, concept).transform(X)

    assert leakage(Z, concept) < 0.1


@pytest.mark.slow
def test_strength_trades_neighbours_for_erasure():
    X, labels = clustered_classes(width=24)

    gentle = fit_transport(X, labels, strength=0).transform(X)
    strong = fit_transport(X, labels, strength=1).transform(X)

    assert leakage(strong, labels) < leakage(gentle, labels) - 0.1
    assert retention(X, strong, labels) < retention(X, gentle, labels) - 0.05


def test_a_rising_strength_passes_through_the_middle_of_the_trade_off():
    # Each candidate map has a share of neighbours kept, and a share of the concept removed.
    candidates = [(0.9, 0.58), (0.6, 0.72), (0.35, 0.85)]

    winners = []
    for strength in (0, 0.8, 1):
        scores = [trade_off_score(kept, removed, strength) for kept, removed in candidates]
        winners.append(candidates[np.argmax(scores)])

    assert winners == candidates


def test_neighbours_are_given_up_only_for_a_clear_gain():
    keeps_more = trade_off_score(kept=0.86, removed=0.70, strength=0.8)
    slight_gain = trade_off_score(kept=0.64, removed=0.72, strength=0.8)
    clear_gain = trade_off_score(kept=0.64, removed=0.80, strength=0.8)

    assert slight_gain < keeps_more < clear_gain


def test_units_and_dead_columns_change_nothing():
    X, labels = clustered_classes(rows=400)
    dead_columns = 1e-33 * (labels[:, None] + normal(400, 3))
    other_X = np.hstack([1000 * X + 7, 1000 * dead_columns])

    Z = fit_transport(X, labels, strength=0).transform(X)
    other_Z = fit_transport(other_X, labels, strength=0).transform(other_X)

    assert other_Z.shape == Z.shape
    # The sign of each output axis is arbitrary.
    assert_allclose(np.abs(other_Z / 1000), np.abs(Z), atol=0.05 * Z.std())


def test_more_classes_than_columns_leave_an_output():
    labels = np.arange(800) % 40
    class_means = normal(40, 6, seed=1)
    X = normal(800, 6) + class_means[labels]
    concept = erasebench.Concept(labels, "categorical")

    Z = fit_transport(X, concept, strength=0).transform(X)

    assert retention(X, Z, labels % 2) > 0.1


@pytest.mark.parametrize(
    "recipe",
    [
        MapRecipe(start="axes", size=0.55, flows=True),
        MapRecipe(start="rescaled", size=1, flows=True),
        MapRecipe(start="network", size=4),
    ],
)
def test_every_sort_of_map_saves_exports_and_ignores_its_batch(recipe, monkeypatch, tmp_path):
    monkeypatch.setattr("erasebench_plugins.erasers.transport.choose_recipe", lambda *_: recipe)
    X, labels = clustered_classes(rows=600)
    X[labels == 1, 1:4] *= 3
    X = X.astype(np.float32)
    eraser = fit_transport(X, labels)
    Z = eraser.transform(X)

    one_at_a_time = np.vstack([eraser.transform(row[None]) for row in X[:20]])
    assert_allclose(one_at_a_time, Z[:20], atol=1e-5)

    eraser.save(tmp_path / "eraser")
    assert_allclose(erasebench.load(tmp_path / "eraser").transform(X), Z, atol=1e-5)

    # As a torch module, it gives the same output and passes gradients back.
    x = torch.tensor(X, requires_grad=True)
    z = eraser.to_torch()(x)
    assert_allclose(z.detach(), Z, atol=0.01 * Z.std())
    z[:, 0].sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.abs().max() > 0
