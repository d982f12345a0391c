"""Each eraser from outside the KRaM paper has the property that defines it.

X holds the rows that go into an eraser, and Z those that come out.
"""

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

CONCEPT_KINDS = ["binary", "multi-class", "continuous", "vector"]
# For these, each column of the output stands for the same column of the input.
SAME_SPACE_ERASERS = [
    "pca",
    "noise",
    "mean-projection",
    "oracle-leace",
    "quadratic-leace",
    "splince",
    "mimic",
    "leopard",
    "igbp",
    "mance",
    "mance+",
    "mance++",
]


def make_eraser(name, **parameters):
    """Return the named eraser with these parameters, and with the seed 0 if it takes a seed."""
    eraser = erasebench.eraser(name, **parameters)
    if "random_state" in eraser.get_params():
        eraser.set_params(random_state=0)
    return eraser


def make_cheap_eraser(name, **parameters):
    """Return the named eraser with its quick settings for checks, and these parameters on top."""
    quick_settings = erasebench.eraser(name).check_parameters
    return make_eraser(name, **(quick_settings | parameters))


def covariance(A, B):
    """Return the covariance of each column of A with each of B. A vector counts as one column."""
    A = np.reshape(A, (len(A), -1))
    B = np.reshape(B, (len(B), -1))
    return (A - A.mean(axis=0)).T @ (B - B.mean(axis=0)) / len(A)


def class_means(X, labels):
    """Return a matrix with the mean row of each class, in the order of the labels."""
    return np.stack([X[labels == code].mean(axis=0) for code in np.unique(labels)])


def make_concept(kind):
    """Return X with 8 columns, a concept of this kind that X predicts, and that as a matrix.

    In the matrix, classes are one-hot and a continuous concept is a single column.
    """
    X, labels = blobs(classes=2 if kind == "binary" else 4)
    if kind in ("binary", "multi-class"):
        return X, labels, np.eye(labels.max() + 1)[labels]
    ratings = X[:, :3] + np.random.default_rng(1).normal(size=(len(X), 3))
    if kind == "continuous":
        return X, ratings[:, 0], ratings[:, :1]
    return X, ratings, ratings


def unequal_classes(classes=2, rows=1200, shift=3.0):
    """Return X with 6 columns, and labels whose classes differ in size, mean and spread.

    The means differ along one direction, and the spreads along two others.
    """
    rng = np.random.default_rng(0)
    relative_sizes = np.arange(4, 4 + classes)
    labels = rng.choice(classes, rows, p=relative_sizes / relative_sizes.sum())
    X = rng.normal(size=(rows, 6))
    X[:, :2] *= 1 + 2 * labels[:, None]
    X[:, 2] += shift * labels
    rotation = np.linalg.qr(rng.normal(size=(6, 6))).Q
    return X @ rotation + 1, labels


def quadratic_accuracy(Z, labels):
    """Fit a quadratic classifier on half of the rows, and return its accuracy on the others."""
    half = len(Z) // 2
    probe = QuadraticDiscriminantAnalysis(reg_param=1e-3).fit(Z[:half], labels[:half])
    return probe.score(Z[half:], labels[half:])


@pytest.mark.parametrize("kind", CONCEPT_KINDS)
def test_oracle_leace_matches_its_authors_package(kind):
    X, concept, concept_matrix = make_concept(kind)

    Z = make_eraser("oracle-leace").fit_transform(X, concept=concept)

    tensors = (torch.tensor(X), torch.tensor(concept_matrix))
    reference = OracleEraser.fit(*tensors)
    assert_allclose(Z, reference(*tensors), atol=1e-8)
    assert_allclose(covariance(Z, concept_matrix), 0, atol=1e-10)


def test_oracle_leace_moves_each_class_to_the_mean_however_rare_it_is():
    X, labels = blobs()
    labels[:2] = 2

    Z = make_eraser("oracle-leace").fit_transform(X, concept=labels)

    assert_allclose(Z, X - class_means(X, labels)[labels] + X.mean(axis=0), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_quadratic_leace_gives_all_classes_the_same_mean_and_covariance(classes):
    X, labels = unequal_classes(classes)

    Z = make_eraser("quadratic-leace", shrinkage=False).fit_transform(X, concept=labels)

    mean_of_means = class_means(X, labels).mean(axis=0)
    first_class = Z[labels == 0]
    for code in range(classes):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), mean_of_means, atol=1e-10)
        assert_allclose(covariance(rows, rows), covariance(first_class, first_class), atol=1e-9)


@pytest.mark.parametrize("shrinkage", [True, False])
def test_quadratic_leace_matches_its_authors_package(shrinkage):
    # The classes are equally large, so it cannot matter whether one divides by n or by n − 1.
    X, labels = blobs(rows=600, classes=3)
    X[:, :2] *= 1 + labels[:, None]

    Z = make_eraser("quadratic-leace", shrinkage=shrinkage).fit_transform(X, concept=labels)

    tensors = (torch.tensor(X), torch.tensor(labels))
    reference = QuadraticFitter.fit(*tensors, shrinkage=shrinkage).eraser
    assert_allclose(Z, reference(*tensors), atol=1e-5)


def test_quadratic_leace_refuses_a_class_that_had_no_rows():
    X, labels = unequal_classes(3)
    concept = erasebench.Concept(labels)
    eraser = make_eraser("quadratic-leace").fit(X[labels != 1], concept=concept[labels != 1])

    with pytest.raises(erasebench.InputError, match="class 1 had no rows"):
        eraser.transform(X, concept=concept)


@pytest.mark.parametrize("kind", CONCEPT_KINDS)
def test_mean_projection_projects_off_the_span_of_the_cross_covariance(kind):
    """That makes it the centred form of SAL (spectral attribute removal)."""
    X, concept, concept_matrix = make_concept(kind)

    eraser = make_eraser("mean-projection").fit(X, concept=concept)

    removed = orth(covariance(X, concept_matrix), rcond=1e-10)
    assert_allclose(eraser.transform(np.eye(8)), np.eye(8) - removed @ removed.T, atol=1e-10)
    assert_allclose(covariance(eraser.transform(X), concept_matrix), 0, atol=1e-10)


def test_mean_projection_removes_the_differences_of_class_means_and_no_more():
    X, labels, _ = make_concept("multi-class")
    means = class_means(X, labels)

    eraser = make_eraser("mean-projection").fit(X, concept=labels)
    kept = null_space(means[1:] - means[0])
    assert_allclose(eraser.transform(np.eye(8)), kept @ kept.T, atol=1e-10)

    with_equal_means = X - means[labels]
    assert_array_equal(eraser.fit_transform(with_equal_means, concept=labels), with_equal_means)


@pytest.mark.parametrize("task_form", ["codes", "floats", "matrix"])
@pytest.mark.parametrize("kind", CONCEPT_KINDS)
def test_splince_removes_the_concepts_covariance_and_keeps_the_tasks(kind, task_form):
    X, concept, concept_matrix = make_concept(kind)
    floats = X[:, 5] + X[:, 0]
    task_by_form = {
        "codes": np.digitize(floats, [1, 3]),
        "floats": floats,
        "matrix": X[:, 5:7] ** 3,
    }
    task = task_by_form[task_form]
    task_columns = np.eye(3)[task] if task_form == "codes" else task

    Z = make_eraser("splince").fit_transform(X, task, concept=concept)

    assert_allclose(covariance(Z, concept_matrix), 0, atol=1e-9)
    assert_allclose(covariance(Z, task_columns), covariance(X, task_columns), atol=1e-9)
    # LEACE does not keep it, so the case is not trivial.
    leace_Z = make_eraser("leace").fit_transform(X, concept=concept)
    assert np.abs(covariance(leace_Z, task_columns) - covariance(X, task_columns)).max() > 0.01


def test_splince_is_leace_if_the_task_is_unrelated_to_the_concept():
    X, labels = blobs()
    leace_Z = make_eraser("leace", shrinkage=False).fit_transform(X, concept=labels)
    unrelated_task = leace_Z[:, 0]

    Z = make_eraser("splince").fit_transform(X, unrelated_task, concept=labels)

    assert_allclose(Z, leace_Z, atol=1e-9)


def test_splince_refuses_a_task_that_is_the_concept_or_has_missing_values():
    X, labels = blobs()

    with pytest.raises(erasebench.Unavailable, match="shared direction"):
        make_eraser("splince").fit(X, labels, concept=labels)
    with pytest.raises(erasebench.InputError, match="200 rows have no y"):
        make_eraser("splince").fit(X, np.where(labels, np.nan, 1), concept=labels)


@pytest.mark.parametrize(("classes", "target"), [(2, 1), (2, 0), (3, 1)])
def test_mimic_keeps_the_target_class_and_gives_its_moments_to_the_others(classes, target):
    # The classes lie so far apart that MiMiC's classifier gets every row right.
    X, labels = unequal_classes(classes, shift=40)

    Z = make_eraser("mimic", ridge=0.0, target=target).fit_transform(X, concept=labels)

    target_rows = X[labels == target]
    assert_array_equal(Z[labels == target], target_rows)
    for code in range(classes):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), target_rows.mean(axis=0), atol=1e-9)
        assert_allclose(covariance(rows, rows), covariance(target_rows, target_rows), atol=1e-9)


def test_mimic_can_match_the_means_alone():
    X, labels = unequal_classes(shift=40)

    Z = make_eraser("mimic", match_covariance=False).fit_transform(X, concept=labels)

    first_mean, second_mean = class_means(X, labels)
    assert_allclose(Z, X + np.outer(labels == 0, second_mean - first_mean), atol=1e-10)


def test_mimic_refuses_a_target_that_is_no_class():
    X, labels = unequal_classes(shift=40)
    with pytest.raises(erasebench.InputError, match="from 0 to 1"):
        make_eraser("mimic", target=2).fit(X, concept=labels)


@pytest.mark.parametrize("classes", [2, 3])
def test_leopard_is_a_projector_that_finds_the_axes_where_spreads_differ(classes):
    X, labels = unequal_classes(classes)
    eraser = make_eraser("leopard", steps=150, batch_size=150, learning_rate=0.03, gamma=10.0)

    Z = eraser.fit_transform(X, concept=labels)

    P = eraser.transform(np.eye(6))  # The projection, as a matrix.
    assert_allclose(P, P.T, atol=1e-12)
    assert_allclose(P @ P, P, atol=1e-12)
    assert_allclose(np.trace(P), 3)  # It keeps three dimensions.
    assert_allclose(covariance(Z, np.eye(classes)[labels]), 0, atol=1e-10)
    untrained_Z = eraser.set_params(steps=1).fit_transform(X, concept=labels)
    assert quadratic_accuracy(Z, labels) < quadratic_accuracy(untrained_Z, labels) - 0.05


def test_leopards_maximum_mean_discrepancy_matches_its_definition():
    X, _ = blobs(rows=30)  # The first 12 rows are compared with the other 18.
    bandwidth = pdist(X, "sqeuclidean").mean()
    squared_distances = cdist(X, X, "sqeuclidean")
    K = sum(np.exp(-squared_distances / (2.0**power * bandwidth)) for power in range(-2, 3))
    np.fill_diagonal(K, np.nan)  # The unbiased estimate pairs no row with itself.
    expected = np.nanmean(K[:12, :12]) + np.nanmean(K[12:, 12:]) - 2 * K[:12, 12:].mean()

    assert_allclose(squared_mmd(torch.tensor(X @ X.T), 12), expected)


def test_one_igbp_step_ends_on_a_linear_probes_boundary():
    X, _ = blobs()
    probe = nn.Linear(8, 2).double().requires_grad_(False)

    moved = project_on_boundary(X, probe)

    # Both classes now have the same logit, and the rows moved only along the boundary's normal.
    assert_allclose(probe(torch.tensor(moved)).diff(), 0, atol=1e-12)
    normal = probe.weight.diff(dim=0)
    assert_allclose((moved - X) @ null_space(normal), 0, atol=1e-12)

    # A probe without a boundary moves nothing.
    probe.weight.zero_()
    assert_array_equal(project_on_boundary(X, probe), X)


def test_the_gradient_of_a_probes_margin_matches_autograd():
    X, _ = blobs()
    probe = training.mlp([8, 16, 16, 3]).double()

    margins, gradients = margin_and_gradient(probe, X)

    x = torch.tensor(X, requires_grad=True)
    top_logits = probe(x).topk(2).values
    expected_margins = top_logits[:, 0] - top_logits[:, 1]
    expected_margins.sum().backward()
    assert_allclose(margins, expected_margins.detach(), atol=1e-12)
    assert_allclose(gradients, x.grad, atol=1e-12)


@pytest.mark.parametrize("max_length", [0.2, 1e6])
def test_a_mance_edit_matches_the_formula_with_a_full_svd(max_length):
    rng = np.random.default_rng(0)
    X, gradients = rng.normal(size=(2, 20, 12))
    neighbourhoods = rng.normal(size=(20, 5, 12))

    edits = tangent_edits(X, gradients, neighbourhoods, np.full(20, max_length))

    for x, gradient, neighbours, edit in zip(X, gradients, neighbourhoods, edits, strict=True):
        _, sigma, axes = np.linalg.svd(neighbours - neighbours.mean(axis=0))
        B = axes[:4].T  # Five centred neighbours span four dimensions.
        tangent = B @ B.T @ gradient / np.linalg.norm(gradient)
        unscaled_edit = (x @ tangent) * (B * sigma[:4]) @ B.T @ tangent
        # An edit is scaled to the greatest length, but by a factor of at most 64.
        factor = min(64, max_length / np.linalg.norm(unscaled_edit))
        assert_allclose(edit, factor * unscaled_edit, atol=1e-9)


def test_a_mance_step_is_short_and_lies_in_the_span_of_the_rows_neighbours():
    X, labels = blobs(rows=100, width=20)

    Z = make_cheap_eraser("mance", rounds=1, neighbours=8).fit_transform(X, concept=labels)

    relative_lengths = []
    for distances, step in zip(cdist(X, X), Z - X, strict=True):
        nearest = distances.argsort()[1:9]  # The very nearest is the row itself.
        centred_neighbours = X[nearest] - X[nearest].mean(axis=0)
        assert_allclose(step @ null_space(centred_neighbours, 1e-10), 0, atol=1e-10)
        relative_lengths.append(np.linalg.norm(step) / distances[nearest].mean())
    assert_allclose(max(relative_lengths), 0.1)  # That is the default `radius`.


def test_mances_variants_start_with_their_linear_steps():
    X, labels = unequal_classes()

    # With so small a radius, only the linear steps move the rows.
    plus = make_cheap_eraser("mance+", radius=1e-12).fit_transform(X, concept=labels)
    plus_plus = make_cheap_eraser("mance++", radius=1e-12).fit_transform(X, concept=labels)

    assert_allclose(plus, make_eraser("leace").fit_transform(X, concept=labels), atol=1e-8)
    assert quadratic_accuracy(plus, labels) > 0.75
    # MANCE++ also removes the two directions in which the spreads differ.
    assert np.linalg.matrix_rank(covariance(plus_plus, plus_plus), tol=1e-8) == 3
    assert quadratic_accuracy(plus_plus, labels) < 0.6


def test_repeated_rows_do_not_mislead_the_estimate_of_the_intrinsic_dimension():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4)) @ rng.normal(size=(4, 30))
    assert intrinsic_dimension(np.vstack([X, X])) in (4, 5)


def test_one_mute_round_can_be_inverted():
    X, labels = unequal_classes(3)
    marginals = fit_marginals(X, labels, bins=1000)

    gaussian_X = gaussianise(X, labels, marginals)

    probabilities = ndtr(gaussian_X)  # This is the normal CDF.
    assert 2 * CLIP < probabilities.min() < probabilities.max() < 1 - 2 * CLIP  # None was clipped.
    starts, bin_widths, cdfs = marginals
    for code, column in np.ndindex(3, 6):
        bin_edges = starts[code, column] + bin_widths[code, column] * np.arange(1001)
        restored = np.interp(probabilities[labels == code, column], cdfs[code, column], bin_edges)
        assert_allclose(restored, X[labels == code, column], atol=1e-8)


def test_mute_makes_each_class_standard_normal():
    X, labels = unequal_classes(3, rows=2400, shift=40)

    Z = make_eraser("mute", step=1, whiten=True).fit_transform(X, concept=labels)

    for code in range(3):
        rows = Z[labels == code]
        assert_allclose(rows.mean(axis=0), 0, atol=0.05)
        assert_allclose(covariance(rows, rows), np.eye(6), atol=0.15)


def gaussian_kernel(X, bandwidth):
    """Return the Gaussian similarities of all pairs of rows."""
    return np.exp(-cdist(X, X, "sqeuclidean") / (2 * bandwidth**2))


def test_fourier_features_estimate_the_gaussian_kernel():
    X, _ = blobs(rows=20)
    bandwidth = 3.0

    with training.torch_seed(0, "cpu"):
        features = FourierFeatures(8, 40_000, bandwidth).double()(torch.tensor(X))

    assert_allclose(features @ features.T, gaussian_kernel(X, bandwidth), atol=0.03)


@pytest.mark.parametrize("kind", CONCEPT_KINDS)
def test_obliviators_readout_has_no_covariance_with_the_concept_before_scaling(kind):
    X, _, concept_matrix = make_concept(kind)
    x = torch.tensor(X)
    features = torch.cat([x.sin(), x.cos(), x], dim=1)

    # The readout is a linear layer, and then a layer that scales each row to length 1.
    readout = supervised_readout(features, torch.tensor(concept_matrix), {"x": x}, 5e-5)

    unscaled = readout[0](features).detach().numpy()
    assert unscaled.std(axis=0).min() > 0.01
    assert_allclose(covariance(unscaled, concept_matrix), 0, atol=1e-10)


@pytest.mark.parametrize("kind", CONCEPT_KINDS)
def test_obliviators_last_stage_has_no_covariance_with_the_concept_before_scaling(kind):
    X, concept, concept_matrix = make_concept(kind)
    task = X[:, 7]

    for name in ("obliviator", "obliviator-task"):
        network = make_cheap_eraser(name).fit(X, task, concept=concept).to_torch()

        earlier_stages = network[:-1]
        last_stage_without_scaling = network[-1][:-1]
        unscaled = last_stage_without_scaling(earlier_stages(torch.tensor(X).float())).numpy()
        assert np.abs(covariance(unscaled, concept_matrix)).max() < 1e-4 * unscaled.std()


def test_task_labels_make_obliviator_keep_the_task():
    X, labels = blobs(width=30)
    task = X[:, 7] > np.median(X[:, 7])

    def covariance_with_task(name):
        """Fit the named eraser, and return the size of its output's covariance with the task."""
        eraser = make_eraser(name, stages=2, features=200, hidden=32, cutoff=0.2)
        Z = eraser.fit_transform(X, task, concept=labels)
        return np.linalg.norm(covariance(Z, task))

    assert covariance_with_task("obliviator-task") > 1.5 * covariance_with_task("obliviator")


def test_training_an_obliviator_encoder_lowers_its_dependence_on_the_concept():
    X, labels = blobs()
    centred_labels = labels - labels.mean()

    def hsic_after(steps):
        """Train one stage, and return the HSIC (a kernel dependence) of its encoder's output."""
        eraser = make_eraser(
            "obliviator", stages=1, features=100, hidden=32, learning_rate=0.01, steps=steps
        )
        first_layers, stage = eraser.fit(X, concept=labels).to_torch()
        encoder = stage[:3]
        encoded = encoder(first_layers(torch.tensor(X).float()))
        return centred_labels @ gaussian_kernel(encoded, bandwidth=1.5) @ centred_labels

    assert hsic_after(60) < hsic_after(1) / 2


def test_the_encoder_gets_minus_lambda_times_the_adversarys_gradient():
    x = torch.randn(20, 8)
    encoder = nn.Linear(8, 4)
    adversary = training.mlp([4, 16, 1])

    def gradients(code):
        """Return the gradients of the adversary's loss for the encoder and for the adversary."""
        loss = adversary(code).square().mean()
        return torch.autograd.grad(loss, [encoder.weight, adversary[0].weight])

    plain_for_encoder, plain_for_adversary = gradients(encoder(x))
    for_encoder, for_adversary = gradients(reverse_gradient(encoder(x), 3.0))

    assert_allclose(for_encoder, -3 * plain_for_encoder, atol=1e-6)
    assert_array_equal(for_adversary, plain_for_adversary)


def test_the_adversary_makes_a_narrow_code_hide_more_of_the_concept():
    X, labels = blobs(rows=1200)

    def accuracy_on_new_rows(lam):
        """Fit with this weight on the adversary, and return a probe's accuracy on other rows."""
        eraser = make_eraser("adversarial", lam=lam, hidden=4, epochs=60, learning_rate=0.01)
        Z = eraser.fit(X[:600], concept=labels[:600]).transform(X[600:])
        return quadratic_accuracy(Z, labels[600:])

    assert accuracy_on_new_rows(lam=1.0) < accuracy_on_new_rows(lam=0.0) - 0.1


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("igbp", {"rounds": 15, "hidden": 32, "learning_rate": 0.01}),
        ("mance", {"radius": 0.3, "hidden": 16, "steps": 100}),
    ],
)
def test_moving_rows_against_probes_hides_much_of_the_concept_in_new_rows(name, parameters):
    X, labels = blobs(rows=1200)

    Z = make_eraser(name, **parameters).fit(X[:600], concept=labels[:600]).transform(X[600:])

    assert quadratic_accuracy(X[600:], labels[600:]) > 0.95
    assert quadratic_accuracy(Z, labels[600:]) < 0.8


@pytest.mark.parametrize("name", ["mance", "igbp", "mute"])
def test_iterated_maps_are_stable_on_rows_with_tied_distances(name):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 12)).astype(float)
    labels = X[:, :3].sum(axis=1) > 1
    eraser = make_cheap_eraser(name, rounds=20)

    Z = eraser.fit_transform(X, concept=labels)

    # A single row is rounded differently from a batch. Twenty rounds must not magnify that.
    one_at_a_time = [eraser.transform(row[None])[0] for row in X[:40]]
    assert_allclose(one_at_a_time, Z[:40], atol=1e-6)


def test_pca_removes_the_leading_components_up_to_its_strength():
    # The three columns hold 76%, 19% and 5% of the variance.
    axes = np.diag([4.0, 2, 1])
    X = np.vstack([axes, -axes])
    labels = np.arange(6) % 2
    kept_columns_by_strength = {0.0: [1, 1, 1], 0.7: [0, 1, 1], 0.8: [0, 0, 1], 1.0: [0, 0, 0]}

    for strength, kept_columns in kept_columns_by_strength.items():
        Z = make_eraser("pca", strength=strength).fit_transform(X + 5, concept=labels)
        assert_allclose(Z, X * kept_columns + 5, atol=1e-12)


@pytest.mark.parametrize("strength", [0.0, 0.3, 1.0])
def test_noise_replaces_its_share_of_each_columns_variance(strength):
    X, labels = blobs(rows=5000)
    X *= np.geomspace(1e-3, 1e3, 8)

    Z = make_eraser("noise", strength=strength).fit_transform(X, concept=labels)

    assert_allclose(Z.std(axis=0), X.std(axis=0), rtol=0.05)
    slopes = covariance(X, Z).diagonal() / X.var(axis=0)
    assert_allclose(slopes, np.sqrt(1 - strength), atol=0.05)


@pytest.mark.parametrize("name", [*SAME_SPACE_ERASERS, "mute"])
def test_a_dead_column_comes_out_constant(name):
    """Sentence encoders have columns of about 1e-33, which an attacker would scale up."""
    X, labels = blobs(rows=200)
    X[:, 3] *= 1e-33
    task = X[:, 0]

    Z = make_cheap_eraser(name).fit_transform(X, task, concept=labels)

    assert np.ptp(Z[:, 3]) == 0
    assert abs(Z[0, 3]) < 1e-31
