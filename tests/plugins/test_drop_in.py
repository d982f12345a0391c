"""The eraser `drop-in` and its oracle keep their promises, on made-up rows of known structure."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.linalg import expm
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import erasebench
from erasebench_plugins.erasers.drop_in_steps.clusters import FEWEST_ROWS, ClusterStep

DROP_IN_ERASERS = ["drop-in", "drop-in-oracle"]
WIDTH = 24  # The number of columns that `clustered_classes` draws.


def fit_on_first_half(name, X, labels, **parameters):
    """Fit the named eraser on the first half of the rows.

    Return the eraser, and its output for the second half.
    """
    half = len(X) // 2
    eraser = erasebench.eraser(name, random_state=0, **parameters)
    eraser.fit(X[:half], concept=labels[:half])
    oracle_arguments = {"concept": labels[half:]} if eraser.needs_concept else {}
    return eraser, eraser.transform(X[half:], **oracle_arguments)


def svm_accuracy(Z, labels):
    """Return the cross-validated accuracy with which a kernel SVM predicts the labels from Z."""
    return cross_val_score(SVC(), Z, labels, cv=2).mean()


def clustered_classes(rng, rows=1600):
    """Return X and the labels of two classes that lie in 20 clusters.

    The classes differ by a shift in the first column. Besides, each has ten clusters of its own,
    and only 15% of its rows stray into those of the other class.
    """
    labels = rng.integers(2, size=rows)
    cluster_among_ten = rng.integers(10, size=rows)
    strays = rng.random(rows) < 0.15
    clusters = cluster_among_ten + 10 * (labels ^ strays)
    centres = rng.normal(size=(20, WIDTH))
    X = centres[clusters] + rng.normal(size=(rows, WIDTH))
    X[:, 0] += 8 * labels
    return X, labels


@pytest.mark.parametrize("name", DROP_IN_ERASERS)
@pytest.mark.parametrize("full_independence", [True, False])
def test_with_nothing_to_remove_it_changes_nothing(name, full_independence):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, _ = clustered_classes(rng, rows=600)
        X = X.astype(np.float32)
        unrelated_labels = rng.integers(3, size=600)

        _, Z = fit_on_first_half(name, X, unrelated_labels, full_independence=full_independence)

        assert_array_equal(Z, X[300:])


@pytest.mark.parametrize("name", DROP_IN_ERASERS)
def test_a_plain_shift_is_projected_off_and_nothing_else_changes(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    X = 100 + rng.normal(size=(2000, 10))
    X[:, 3] += 6 * labels

    _, Z = fit_on_first_half(name, X, labels)

    X_train, X_test = np.split(X, 2)
    train_labels = labels[:1000]
    shift = X_train[train_labels == 1].mean(0) - X_train[train_labels == 0].mean(0)
    position_along_shift = (X_test - X_train.mean(0)) @ shift / (shift @ shift)
    assert_allclose(Z, X_test - position_along_shift[:, None] * shift, atol=1e-8)


@pytest.mark.parametrize("name", DROP_IN_ERASERS)
def test_with_a_small_ridge_new_rows_lose_a_difference_in_spread(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2400)
    X = rng.normal(size=(2400, 8))
    X[labels == 1, :2] *= 3
    X[:, -1] += 10 * labels
    # Even without the shifted column, the spread gives the class away.
    assert svm_accuracy(X[1200:, :-1], labels[1200:]) > 0.75

    _, Z = fit_on_first_half(name, X, labels, ridge=0.01)

    assert svm_accuracy(Z, labels[1200:]) < 0.55


def test_evening_out_clusters_hides_more_from_neighbours():
    X, labels = clustered_classes(np.random.default_rng(0))

    accuracy_by_rounds = {}
    for rounds in (0, 3):
        _, Z = fit_on_first_half("drop-in", X, labels, rounds=rounds)
        accuracies = cross_val_score(KNeighborsClassifier(15), Z, labels[800:])
        accuracy_by_rounds[rounds] = accuracies.mean()

    assert accuracy_by_rounds[3] < accuracy_by_rounds[0] - 0.03


def distance_between_classes(X, labels, clusters):
    """Return how far apart the two classes' means lie within a cluster, on average."""
    distances = []
    for cluster in np.unique(clusters):
        first_mean = X[(clusters == cluster) & (labels == 0)].mean(0)
        second_mean = X[(clusters == cluster) & (labels == 1)].mean(0)
        distances.append(np.linalg.norm(first_mean - second_mean))
    return np.mean(distances)


def test_a_class_that_is_rotated_against_the_other_is_rotated_back():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1600)
    clusters = rng.integers(12, size=1600)
    centres = np.vstack([np.eye(6), -np.eye(6)])  # Any rotation keeps their moments.
    X = centres[clusters] + 0.05 * rng.normal(size=(1600, 6))
    generator = rng.normal(size=(6, 6))
    small_rotation = expm(0.15 * (generator - generator.T))
    X[labels == 1] = X[labels == 1] @ small_rotation

    _, Z = fit_on_first_half("drop-in-oracle", X, labels, full_independence=False)

    before = distance_between_classes(X[800:], labels[800:], clusters[800:])
    after = distance_between_classes(Z, labels[800:], clusters[800:])
    assert after < 0.4 * before


@pytest.mark.parametrize("name", DROP_IN_ERASERS)
def test_a_cluster_that_only_one_class_has_is_left_alone_on_request(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    in_cluster = (labels == 1) & (rng.random(2000) < 0.2)
    X = rng.normal(size=(2000, 10))
    X[:, 0] += 7 * labels
    X[in_cluster, 1] += 15
    test_in_cluster = in_cluster[1000:]
    test_cluster = X[1000:][test_in_cluster]

    _, Z = fit_on_first_half(name, X, labels, full_independence=False)
    assert_array_equal(Z[test_in_cluster], test_cluster)
    assert svm_accuracy(Z[~test_in_cluster], labels[1000:][~test_in_cluster]) < 0.6

    # By default, the cluster is moved too.
    _, default_Z = fit_on_first_half(name, X, labels)
    distances_moved = np.linalg.norm(default_Z[test_in_cluster] - test_cluster, axis=1)
    assert distances_moved.mean() > 3


def vectors_as_wide_as_the_data(arrays):
    """Stack every row and every column of these arrays that has as many entries as a row of X."""
    matrices = [array for array in arrays if array.ndim == 2]
    transposes = [matrix.T for matrix in matrices]
    return np.vstack([matrix for matrix in matrices + transposes if matrix.shape[1] == WIDTH])


def test_the_saved_file_holds_no_row_and_stops_growing_with_their_number():
    size_by_rows = {}
    for rows in (8000, 16_000):
        X, labels = clustered_classes(np.random.default_rng(0), rows)
        eraser, _ = fit_on_first_half("drop-in", X, labels, rounds=1)
        eraser.save("model")
        arrays = load_file("model").values()
        size_by_rows[rows] = sum(array.size for array in arrays)

        saved_vectors = vectors_as_wide_as_the_data(arrays)
        cosines_with_rows = normalize(saved_vectors) @ normalize(X - X.mean(0)).T
        assert cosines_with_rows.max() < 0.99
        # Nor is a cluster so small that its centre would give a row away.
        [step] = [module for module in eraser.map_.modules() if isinstance(module, ClusterStep)]
        assert step.sizes.sum(dim=1).min() >= FEWEST_ROWS

    assert size_by_rows[16_000] < 1.1 * size_by_rows[8000]


@pytest.mark.parametrize("name", DROP_IN_ERASERS)
@pytest.mark.parametrize("full_independence", [True, False])
def test_every_step_ships_to_onnx(name, full_independence, cli):
    onnxruntime = pytest.importorskip("onnxruntime")
    X, labels = clustered_classes(np.random.default_rng(0))
    # Add a far cluster that only one class has, so that the step for those is needed too.
    in_far_cluster = (labels == 1) & (np.arange(1600) % 5 == 0)
    X[in_far_cluster, 1] += 40
    X = X.astype(np.float32)
    eraser, Z = fit_on_first_half(name, X, labels, full_independence=full_independence)
    eraser.save("model")

    cli("ship", "model", "--to=onnx", "--out=model.onnx")

    session = onnxruntime.InferenceSession("model.onnx")
    input_names = [model_input.name for model_input in session.get_inputs()]
    # Only the oracle has the second input.
    inputs = dict(zip(input_names, [X[800:], labels[800:].astype(str)], strict=False))
    assert_allclose(session.run(None, inputs)[0], Z, atol=1e-3)


def test_rows_of_an_unknown_class_lose_the_shift_between_the_known_ones():
    X, labels = clustered_classes(np.random.default_rng(0))
    eraser, _ = fit_on_first_half("drop-in-oracle", X, labels)
    module = eraser.to_torch()
    unknown_class = torch.full((200,), -1)

    Z = module(torch.tensor(X[:200]).float(), unknown_class).numpy()

    assert Z[:, 0].std() < 0.4 * X[:200, 0].std()


def test_a_class_of_one_row_leaves_no_trace_in_the_fit():
    X, labels = clustered_classes(np.random.default_rng(0))
    labels[0] = 2
    _, Z = fit_on_first_half("drop-in", X, labels)

    X[0] += 50
    _, Z_after_moving_the_row = fit_on_first_half("drop-in", X, labels)

    assert_array_equal(Z_after_moving_the_row, Z)
