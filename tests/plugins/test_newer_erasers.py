"""The property that defines each eraser from beyond the KRaM paper."""

import numpy as np
import pytest
import torch
from concept_erasure import OracleEraser, QuadraticFitter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space, orth
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtr
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from torch import nn

import erasebench
from erasebench_plugins.erasers.adversarial import reverse_gradient
from erasebench_plugins.erasers.igbp import project_on_boundary
from erasebench_plugins.erasers.leopard import squared_mmd
from erasebench_plugins.erasers.mance import intrinsic_dimension, tangent_edits
from erasebench_plugins.erasers.mute import CLIP, fit_marginals, gaussianise
from erasebench_plugins.erasers.neural.classifier import margin_and_gradient
from erasebench_plugins.erasers.neural.layers import FourierFeatures
from erasebench_plugins.erasers.obliviator import supervised_readout
from erasebench_plugins.numerics import training
from toys import blobs

KINDS = ["binary", "multi-class", "continuous", "vector"]
SAME_SPACE = [
    *("pca", "noise", "mean-projection", "oracle-leace", "quadratic-leace", "splince", "mimic"),
    *("leopard", "igbp", "mance", "mance+", "mance++"),
]


def make(name, **parameters):
    eraser = erasebench.eraser(name, **parameters)
    return eraser.set_params(random_state=0) if "random_state" in eraser.get_params() else eraser


def cheap(name, **parameters):
    return make(name, **erasebench.eraser(name).check_parameters | parameters)


def cov(A, B):
    A, B = (np.reshape(each, (len(each), -1)) for each in (A, B))
    return (A - A.mean(axis=0)).T @ (B - B.mean(axis=0)) / len(A)


def case(kind):
    """Rows, a concept, and the concept as a matrix."""
    X, labels = blobs(classes=2 if kind == "binary" else 4)
    ratings = X[:, :3] + np.random.default_rng(1).normal(size=(len(X), 3))
    if kind in ("binary", "multi-class"):
        return X, labels, np.eye(labels.max() + 1)[labels]
    return (X, ratings[:, 0], ratings[:, :1]) if kind == "continuous" else (X, ratings, ratings)


def unequal_classes(classes=2, rows=1200, shift=3.0):
    """They differ in size, in mean, and in their spread along two axes."""
    rng = np.random.default_rng(0)
    labels = rng.choice(classes, rows, p=np.arange(4, 4 + classes) / sum(range(4, 4 + classes)))
    X = rng.normal(size=(rows, 6))
    X[:, :2] *= 1 + 2 * labels[:, None]
    X[:, 2] += shift * labels
    return X @ np.linalg.qr(rng.normal(size=(6, 6))).Q + 1, labels


def quadratic_accuracy(Z, labels):
    half = len(Z) // 2
    probe = QuadraticDiscriminantAnalysis(reg_param=1e-3).fit(Z[:half], labels[:half])
    return probe.score(Z[half:], labels[half:])


@pytest.mark.parametrize("kind", KINDS)
def test_oracle_leace_matches_its_authors_package(kind):
    X, concept, z = case(kind)
    Z = make("oracle-leace").fit_transform(X, concept=concept)
    x, labels = torch.tensor(X), torch.tensor(z)
    assert_allclose(Z, OracleEraser.fit(x, labels)(x, labels), atol=1e-8)
    assert_allclose(cov(Z, z), 0, atol=1e-10)


def test_oracle_leace_moves_each_class_to_the_mean_however_rare_it_is():
    X, labels = blobs()
    labels[:2] = 2
    means = np.stack([X[labels == code].mean(axis=0) for code in range(3)])
    Z = make("oracle-leace").fit_transform(X, concept=labels)
    assert_allclose(Z, X - means[labels] + X.mean(axis=0), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_quadratic_leace_gives_all_classes_the_barycentres_moments(classes):
    X, labels = unequal_classes(classes)
    Z = make("quadratic-leace", shrinkage=False).fit_transform(X, concept=labels)
    middle = np.mean([X[labels == code].mean(axis=0) for code in range(classes)], axis=0)
    first = Z[labels == 0]
    for code in range(classes):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), middle, atol=1e-10)
        assert_allclose(cov(rows, rows), cov(first, first), atol=1e-9)


@pytest.mark.parametrize("shrinkage", [True, False])
def test_quadratic_leace_matches_its_authors_package(shrinkage):
    X, labels = blobs(rows=600, classes=3)  # Equally large, so that n against n − 1 cannot matter.
    X[:, :2] *= 1 + labels[:, None]
    x, codes = torch.tensor(X), torch.tensor(labels)
    theirs = QuadraticFitter.fit(x, codes, shrinkage=shrinkage).eraser(x, codes)
    Z = make("quadratic-leace", shrinkage=shrinkage).fit_transform(X, concept=labels)
    assert_allclose(Z, theirs, atol=1e-5)


def test_quadratic_leace_refuses_a_class_that_had_no_rows():
    X, labels = unequal_classes(3)
    concept = erasebench.Concept(labels)
    eraser = make("quadratic-leace").fit(X[labels != 1], concept=concept[labels != 1])
    with pytest.raises(erasebench.InputError, match="class 1 had no rows"):
        eraser.transform(X, concept=concept)


@pytest.mark.parametrize("kind", KINDS)
def test_mean_projection_is_centred_sal(kind):
    X, concept, z = case(kind)
    eraser = make("mean-projection").fit(X, concept=concept)
    U = orth(cov(X, z), rcond=1e-10)
    assert_allclose(eraser.transform(np.eye(8)), np.eye(8) - U @ U.T, atol=1e-10)
    assert_allclose(cov(eraser.transform(X), z), 0, atol=1e-10)


def test_mean_projection_removes_the_differences_of_class_means_and_no_more():
    X, labels, _ = case("multi-class")
    eraser = make("mean-projection").fit(X, concept=labels)
    means = np.stack([X[labels == code].mean(axis=0) for code in range(4)])
    rest = null_space(means[1:] - means[0])
    assert_allclose(eraser.transform(np.eye(8)), rest @ rest.T, atol=1e-10)
    level = X - means[labels]
    assert_array_equal(eraser.fit_transform(level, concept=labels), level)


@pytest.mark.parametrize("task", ["codes", "floats", "matrix"])
@pytest.mark.parametrize("kind", KINDS)
def test_splince_removes_one_covariance_and_keeps_the_other(kind, task):
    X, concept, z = case(kind)
    codes = np.digitize(X[:, 5] + X[:, 0], [1, 3])
    y = {"codes": codes, "floats": X[:, 5] + X[:, 0], "matrix": X[:, 5:7] ** 3}[task]
    target = np.eye(3)[codes] if task == "codes" else y
    Z = make("splince").fit_transform(X, y, concept=concept)
    assert_allclose(cov(Z, z), 0, atol=1e-9)
    assert_allclose(cov(Z, target), cov(X, target), atol=1e-9)
    plain = make("leace").fit_transform(X, concept=concept)
    assert np.abs(cov(plain, target) - cov(X, target)).max() > 0.01


def test_splince_is_leace_if_the_task_is_unrelated_and_refuses_if_it_is_the_concept():
    X, labels = blobs()
    plain = make("leace", shrinkage=False).fit_transform(X, concept=labels)
    assert_allclose(make("splince").fit_transform(X, plain[:, 0], concept=labels), plain, atol=1e-9)
    with pytest.raises(erasebench.Unavailable, match="shared direction"):
        make("splince").fit(X, labels, concept=labels)
    with pytest.raises(erasebench.InputError, match="200 rows have no y"):
        make("splince").fit(X, np.where(labels, np.nan, 1), concept=labels)


@pytest.mark.parametrize(("classes", "target"), [(2, 1), (2, 0), (3, 1)])
def test_mimic_gives_each_class_the_moments_of_the_target_which_stays(classes, target):
    X, labels = unequal_classes(classes, shift=40)  # So far apart that every route is right.
    Z = make("mimic", ridge=0.0, target=target).fit_transform(X, concept=labels)
    goal = X[labels == target]
    assert_array_equal(Z[labels == target], goal)
    for code in range(classes):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), goal.mean(axis=0), atol=1e-9)
        assert_allclose(cov(rows, rows), cov(goal, goal), atol=1e-9)


def test_mimic_can_match_the_means_alone_and_checks_its_target():
    X, labels = unequal_classes(shift=40)
    Z = make("mimic", match_covariance=False).fit_transform(X, concept=labels)
    gap = X[labels == 1].mean(axis=0) - X[labels == 0].mean(axis=0)
    assert_allclose(Z, X + np.outer(labels == 0, gap), atol=1e-10)
    with pytest.raises(erasebench.InputError, match="from 0 to 1"):
        make("mimic", target=2).fit(X, concept=labels)


@pytest.mark.parametrize("classes", [2, 3])
def test_leopard_is_a_projector_that_finds_the_axes_where_spreads_differ(classes):
    X, labels = unequal_classes(classes)
    eraser = make("leopard", steps=150, batch_size=150, learning_rate=0.03, gamma=10.0)
    Z, P = eraser.fit_transform(X, concept=labels), eraser.transform(np.eye(6))
    assert_allclose(P, P.T, atol=1e-12)
    assert_allclose(P @ P, P, atol=1e-12)
    assert_allclose(np.trace(P), 3)
    assert_allclose(cov(Z, np.eye(classes)[labels]), 0, atol=1e-10)
    untrained = eraser.set_params(steps=1).fit_transform(X, concept=labels)
    assert quadratic_accuracy(Z, labels) < quadratic_accuracy(untrained, labels) - 0.05


def test_the_mmd_matches_its_definition():
    X = blobs(rows=30)[0]
    h = pdist(X, "sqeuclidean").mean()
    K = sum(np.exp(-cdist(X, X, "sqeuclidean") / (2.0**j * h)) for j in range(-2, 3))
    np.fill_diagonal(K, np.nan)
    expected = np.nanmean(K[:12, :12]) + np.nanmean(K[12:, 12:]) - 2 * K[:12, 12:].mean()
    assert_allclose(squared_mmd(torch.tensor(X @ X.T), 12), expected)


def test_one_igbp_step_ends_on_a_linear_probes_boundary():
    X, probe = blobs()[0], nn.Linear(8, 2).double().requires_grad_(False)
    moved = project_on_boundary(X, probe)
    assert_allclose(probe(torch.tensor(moved)).diff(), 0, atol=1e-12)
    assert_allclose((moved - X) @ null_space(probe.weight.diff(dim=0)), 0, atol=1e-12)
    probe.weight.zero_()
    assert_array_equal(project_on_boundary(X, probe), X)


def test_the_margins_gradient_matches_autograd():
    X, probe = blobs()[0], training.mlp([8, 16, 16, 3]).double()
    x = torch.tensor(X, requires_grad=True)
    expected = -probe(x).topk(2).values.diff()[:, 0]
    expected.sum().backward()
    margins, gradients = margin_and_gradient(probe, X)
    assert_allclose(margins, expected.detach(), atol=1e-12)
    assert_allclose(gradients, x.grad, atol=1e-12)


@pytest.mark.parametrize("limit", [0.2, 1e6])
def test_a_mance_edit_matches_the_formula_with_a_full_svd(limit):
    rng = np.random.default_rng(0)
    (X, gradients), around = rng.normal(size=(2, 20, 12)), rng.normal(size=(20, 5, 12))
    edits = tangent_edits(X, gradients, around, np.full(20, limit))
    for x, gradient, rows, edit in zip(X, gradients, around, edits, strict=True):
        _, sigma, axes = np.linalg.svd(rows - rows.mean(axis=0))
        B = axes[:4].T
        t = B @ B.T @ gradient / np.linalg.norm(gradient)
        e = (x @ t) * (B * sigma[:4]) @ B.T @ t
        assert_allclose(edit, min(64, limit / np.linalg.norm(e)) * e, atol=1e-9)


def test_a_mance_step_is_short_and_tangent():
    X, labels = blobs(rows=100, width=20)
    steps = cheap("mance", rounds=1, neighbours=8).fit_transform(X, concept=labels) - X
    shares = []
    for distances, step in zip(cdist(X, X), steps, strict=True):
        near = distances.argsort()[1:9]
        assert_allclose(step @ null_space(X[near] - X[near].mean(axis=0), 1e-10), 0, atol=1e-10)
        shares.append(np.linalg.norm(step) / distances[near].mean())
    assert_allclose(max(shares), 0.1)


def test_mances_variants_start_with_their_linear_steps():
    X, labels = unequal_classes()
    plus, double = (
        cheap(name, radius=1e-12).fit_transform(X, concept=labels) for name in ("mance+", "mance++")
    )
    assert_allclose(plus, make("leace").fit_transform(X, concept=labels), atol=1e-8)
    assert np.linalg.matrix_rank(cov(double, double), tol=1e-8) == 3
    assert quadratic_accuracy(double, labels) < 0.6 < 0.75 < quadratic_accuracy(plus, labels)


def test_the_intrinsic_dimension_of_a_flat_with_repeated_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4)) @ rng.normal(size=(4, 30))
    assert intrinsic_dimension(np.vstack([X, X])) in (4, 5)


def test_one_mute_round_can_be_inverted():
    X, labels = unequal_classes(3)
    starts, widths, cdfs = marginals = fit_marginals(X, labels, bins=1000)
    levels = ndtr(gaussianise(X, labels, marginals))
    assert 2 * CLIP < levels.min() < levels.max() < 1 - 2 * CLIP
    for code, column in np.ndindex(3, 6):
        edges = starts[code, column] + widths[code, column] * np.arange(1001)
        restored = np.interp(levels[labels == code, column], cdfs[code, column], edges)
        assert_allclose(restored, X[labels == code, column], atol=1e-8)


def test_mute_makes_each_class_standard_normal():
    X, labels = unequal_classes(3, rows=2400, shift=40)
    Z = make("mute", step=1, whiten=True).fit_transform(X, concept=labels)
    for code in range(3):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), 0, atol=0.05)
        assert_allclose(cov(rows, rows), np.eye(6), atol=0.15)


def test_fourier_features_estimate_the_gaussian_kernel():
    X = blobs(rows=20)[0]
    with training.torch_seed(0, "cpu"):
        F = FourierFeatures(8, 40_000, 3.0).double()(torch.tensor(X))
    assert_allclose(F @ F.T, np.exp(-cdist(X, X, "sqeuclidean") / 18), atol=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_an_obliviator_stage_has_no_covariance_with_the_concept_before_scaling(kind):
    X, concept, z = case(kind)
    x = torch.tensor(X)
    F = torch.cat([x.sin(), x.cos(), x], dim=1)
    unscaled = supervised_readout(F, torch.tensor(z), {"x": x}, 5e-5)[0](F).detach().numpy()
    assert unscaled.std(axis=0).min() > 0.01
    assert_allclose(cov(unscaled, z), 0, atol=1e-10)

    for name in ("obliviator", "obliviator-task"):
        network = cheap(name).fit(X, X[:, 7], concept=concept).to_torch()
        unscaled = network[-1][:-1](network[:-1](x.float())).numpy()
        assert np.abs(cov(unscaled, z)).max() < 1e-4 * unscaled.std()


def test_task_labels_make_obliviator_keep_the_task():
    X, labels = blobs(width=30)
    task = X[:, 7] > np.median(X[:, 7])

    def shared_with_task(name):
        eraser = make(name, stages=2, features=200, hidden=32, cutoff=0.2)
        Z = eraser.fit_transform(X, task, concept=labels)
        return np.linalg.norm(cov(Z, task))

    assert shared_with_task("obliviator-task") > 1.5 * shared_with_task("obliviator")


def test_the_encoder_gets_minus_lambda_times_the_adversarys_gradient():
    x, encoder, adversary = torch.randn(20, 8), nn.Linear(8, 4), training.mlp([4, 16, 1])
    weights = [encoder.weight, adversary[0].weight]
    plain, turned = (
        torch.autograd.grad(adversary(z).square().mean(), weights)
        for z in (encoder(x), reverse_gradient(encoder(x), 3.0))
    )
    assert_allclose(turned[0], -3 * plain[0], atol=1e-6)
    assert_array_equal(turned[1], plain[1])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("igbp", {"rounds": 15, "hidden": 32, "learning_rate": 0.01}),
        ("mance", {"radius": 0.3, "hidden": 16, "steps": 100}),
    ],
)
def test_moving_rows_against_probes_hides_much_of_the_concept_in_new_rows(name, parameters):
    X, labels = blobs(rows=1200)
    Z = make(name, **parameters).fit(X[:600], concept=labels[:600]).transform(X[600:])
    assert quadratic_accuracy(X[600:], labels[600:]) > 0.95
    assert quadratic_accuracy(Z, labels[600:]) < 0.8


def test_training_an_obliviator_encoder_lowers_its_hsic_with_the_concept():
    X, labels = blobs()
    centred = labels - labels.mean()

    def hsic(steps):
        eraser = make("obliviator", stages=1, features=100, hidden=32, learning_rate=0.01)
        first, stage = eraser.set_params(steps=steps).fit(X, concept=labels).to_torch()
        w = stage[:3](first(torch.tensor(X).float()))
        return centred @ np.exp(-cdist(w, w, "sqeuclidean") / (2 * 1.5**2)) @ centred

    assert hsic(60) < hsic(1) / 2


def test_the_adversary_makes_a_narrow_code_hide_more_of_the_concept():
    X, labels = blobs(rows=1200)

    def accuracy(lam):
        eraser = make("adversarial", lam=lam, hidden=4, epochs=60, learning_rate=0.01)
        Z = eraser.fit(X[:600], concept=labels[:600]).transform(X[600:])
        return quadratic_accuracy(Z, labels[600:])

    assert accuracy(1.0) < accuracy(0.0) - 0.1


@pytest.mark.parametrize("name", ["mance", "igbp", "mute"])
def test_iterated_maps_are_stable_on_rows_with_tied_distances(name):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 12)).astype(float)
    eraser = cheap(name, rounds=20)
    Z = eraser.fit_transform(X, concept=X[:, :3].sum(axis=1) > 1)
    assert_allclose([eraser.transform(row[None])[0] for row in X[:40]], Z[:40], atol=1e-6)


def test_pca_removes_the_leading_components_up_to_its_strength():
    X, labels = np.vstack([np.diag([4.0, 2, 1]), -np.diag([4.0, 2, 1])]), np.arange(6) % 2
    for strength, left in ((0.0, [1, 1, 1]), (0.7, [0, 1, 1]), (0.8, [0, 0, 1]), (1.0, [0, 0, 0])):
        Z = make("pca", strength=strength).fit_transform(X + 5, concept=labels)
        assert_allclose(Z, X * left + 5, atol=1e-12)


@pytest.mark.parametrize("strength", [0.0, 0.3, 1.0])
def test_noise_replaces_its_share_of_each_columns_variance(strength):
    X, labels = blobs(rows=5000)
    X *= np.geomspace(1e-3, 1e3, 8)
    Z = make("noise", strength=strength).fit_transform(X, concept=labels)
    assert_allclose(Z.std(axis=0), X.std(axis=0), rtol=0.05)
    assert_allclose(cov(X, Z).diagonal() / X.var(axis=0), np.sqrt(1 - strength), atol=0.05)


@pytest.mark.parametrize("name", [*SAME_SPACE, "mute"])
def test_a_dead_column_comes_out_constant(name):
    X, labels = blobs(rows=200)
    X[:, 3] *= 1e-33
    Z = cheap(name).fit_transform(X, X[:, 0], concept=labels)
    assert np.ptp(Z[:, 3]) == 0
    assert abs(Z[0, 3]) < 1e-31
