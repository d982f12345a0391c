"""What `drop-in` promises, on made-up rows whose truth is known."""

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

BOTH = ["drop-in", "drop-in-oracle"]


def erased(name, X, labels, **parameters):
    """Fitted on the first half of the rows. Gives the eraser, and its output for the second."""
    half, eraser = len(X) // 2, erasebench.eraser(name, random_state=0, **parameters)
    eraser.fit(X[:half], concept=labels[:half])
    given = {"concept": labels[half:]} if eraser.needs_concept else {}
    return eraser, eraser.transform(X[half:], **given)


def readable(Z, labels):
    return cross_val_score(SVC(), Z, labels, cv=2).mean()


def clustered(rng, rows=1600, width=24):
    """Two classes that differ by a shift, and in how often they take each of 20 clusters."""
    labels = rng.integers(2, size=rows)
    clusters = rng.integers(10, size=rows) + 10 * (labels ^ (rng.random(rows) < 0.15))
    X = rng.normal(size=(20, width))[clusters] + rng.normal(size=(rows, width))
    return X + 8 * labels[:, None] * np.eye(width)[0], labels


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("full_independence", [True, False])
def test_with_nothing_to_remove_it_changes_nothing(name, full_independence):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, labels = clustered(rng, rows=600)[0].astype(np.float32), rng.integers(3, size=600)
        assert_array_equal(erased(name, X, labels, full_independence=full_independence)[1], X[300:])


@pytest.mark.parametrize("name", BOTH)
def test_a_plain_shift_is_projected_off_and_nothing_else_changes(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    X = 100 + rng.normal(size=(2000, 10)) + 6 * labels[:, None] * np.eye(10)[3]
    shift = X[:1000][labels[:1000] == 1].mean(0) - X[:1000][labels[:1000] == 0].mean(0)
    along = (X[1000:] - X[:1000].mean(0)) @ shift / (shift @ shift)
    assert_allclose(erased(name, X, labels)[1], X[1000:] - along[:, None] * shift, atol=1e-8)


@pytest.mark.parametrize("name", BOTH)
def test_with_a_small_ridge_new_rows_lose_a_difference_in_spread(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2400)
    X = rng.normal(size=(2400, 8)) * np.where(labels[:, None], [3, 3, 1, 1, 1, 1, 1, 1], 1)
    X[:, -1] += 10 * labels
    assert readable(X[1200:, :-1], labels[1200:]) > 0.75
    assert readable(erased(name, X, labels, ridge=0.01)[1], labels[1200:]) < 0.55


def test_evening_out_clusters_hides_more_from_neighbours():
    X, labels = clustered(np.random.default_rng(0))
    found = [
        cross_val_score(
            KNeighborsClassifier(15), erased("drop-in", X, labels, rounds=e)[1], labels[800:]
        )
        for e in (0, 3)
    ]
    assert found[1].mean() < found[0].mean() - 0.03


def test_a_class_that_is_turned_against_the_other_is_turned_back():
    rng = np.random.default_rng(0)
    labels, kinds = rng.integers(2, size=1600), rng.integers(12, size=1600)
    centres = np.vstack([np.eye(6), -np.eye(6)])  # Any rotation keeps their moments.
    X, skew = centres[kinds] + 0.05 * rng.normal(size=(1600, 6)), rng.normal(size=(6, 6))
    X[labels == 1] = X[labels == 1] @ expm(0.15 * (skew - skew.T))

    def gap(rows):
        means = [
            [rows[(kinds[800:] == k) & (labels[800:] == c)].mean(0) for k in range(12)]
            for c in (0, 1)
        ]
        return np.linalg.norm(np.subtract(*means), axis=1).mean()

    Z = erased("drop-in-oracle", X, labels, full_independence=False)[1]
    assert gap(Z) < 0.4 * gap(X[800:])


@pytest.mark.parametrize("name", BOTH)
def test_what_only_one_class_has_is_left_alone_on_request(name):
    rng = np.random.default_rng(0)
    batch = rng.integers(2, size=2000)
    is_rare = (batch == 1) & (rng.random(2000) < 0.2)
    X = rng.normal(size=(2000, 10)) + 7 * batch[:, None] * np.eye(10)[0]
    X[is_rare, 1] += 15
    Z, rare = erased(name, X, batch, full_independence=False)[1], is_rare[1000:]
    assert_array_equal(Z[rare], X[1000:][rare])
    assert readable(Z[~rare], batch[1000:][~rare]) < 0.6
    assert np.linalg.norm(erased(name, X, batch)[1][rare] - X[1000:][rare], axis=1).mean() > 3


def test_its_file_holds_no_row_and_stops_growing_with_their_number():
    sizes = []
    for rows in (8000, 16_000):
        X, labels = clustered(np.random.default_rng(0), rows)
        eraser = erased("drop-in", X, labels, rounds=1)[0]
        eraser.save("model")
        arrays = load_file("model").values()
        sizes.append(sum(each.size for each in arrays))
        vectors = np.vstack(
            [e for a in arrays if a.ndim == 2 for e in (a, a.T) if e.shape[1] == 24]
        )
        assert (normalize(vectors) @ normalize(X - X.mean(0)).T).max() < 0.99
        [step] = [each for each in eraser.map_.modules() if isinstance(each, ClusterStep)]
        assert step.sizes.sum(dim=1).min() >= FEWEST_ROWS
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("full_independence", [True, False])
def test_every_step_ships_to_onnx(name, full_independence, cli):
    onnxruntime = pytest.importorskip("onnxruntime")
    X, labels = clustered(np.random.default_rng(0))
    X[:, 1] += 40 * (labels & (np.arange(1600) % 5 == 0))
    X = X.astype(np.float32)
    eraser, Z = erased(name, X, labels, full_independence=full_independence)
    eraser.save("model")
    cli("ship", "model", "--to=onnx", "--out=model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    given = (X[800:], labels[800:].astype(str))
    inputs = {each.name: value for each, value in zip(session.get_inputs(), given, strict=False)}
    assert_allclose(session.run(None, inputs)[0], Z, atol=1e-3)


def test_a_new_class_loses_the_shift_of_the_known_ones():
    X, labels = clustered(np.random.default_rng(0))
    eraser = erased("drop-in-oracle", X, labels)[0]
    module, rows = eraser.to_torch(), torch.tensor(X[:200]).float()
    Z = module(rows, torch.full((200,), -1)).numpy()
    assert Z[:, 0].std() < 0.4 * X[:200, 0].std()


def test_a_class_of_one_row_leaves_no_trace_in_the_fit():
    X, labels = clustered(np.random.default_rng(0))
    labels[0] = 2
    first = erased("drop-in", X, labels)[1]
    X[0] += 50
    assert_array_equal(erased("drop-in", X, labels)[1], first)
