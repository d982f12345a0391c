"""Work in batches gives what work on the whole gives, and holds less."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import erasebench
from erasebench_plugins.audit.distances import dot_products
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.numerics import streaming
from toys import blobs

CLOSED_FORM = ["leace", "oracle-leace", "quadratic-leace", "mean-projection", "splince", "pca"]


def test_moments_match_numpy_across_batches():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(5000, 5)) + 1e4).astype(np.float32)
    rows, columns = np.arange(5000) > 2500, np.array([True, False, True, True, True])
    moments, chosen = streaming.Moments(X, columns).select_rows(rows), X[rows][:, columns]
    assert_allclose(moments.mean, chosen.mean(axis=0, dtype=float))
    assert_allclose(moments.covariance(), np.cov(chosen.T, bias=True))
    assert_allclose(moments.variances, chosen.var(axis=0, dtype=float))


@pytest.mark.parametrize("name", CLOSED_FORM)
def test_a_closed_form_fits_a_mapped_file_without_loading_it(name, monkeypatch):
    X, labels = blobs(rows=40_000, width=80)
    X[:, 3], task = 1, X[:, 5] > 1
    np.save("X.npy", X)
    eraser, mapped = erasebench.eraser(name), np.load("X.npy", mmap_mode="r")
    tracemalloc.start()
    eraser.fit(mapped, task, concept=labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3

    monkeypatch.setattr(streaming, "_BATCH_ROWS", len(X))
    whole = erasebench.eraser(name).fit(X, task, concept=labels)
    given = {"concept": labels[:50]} if eraser.needs_concept else {}
    assert_allclose(eraser.transform(X[:50], **given), whole.transform(X[:50], **given), atol=1e-6)


def test_a_value_that_is_not_finite_is_placed_in_a_late_batch_too():
    X, labels = blobs(rows=5000)
    X[4321, 6] = np.inf
    with pytest.raises(erasebench.InputError, match="row 4321, column 6"):
        erasebench.eraser("leace").fit(X, concept=labels)


def chances(X, k):
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    kth = np.sort(distances)[:, k - 1 : k]
    inside, tied = distances < kth, distances == kth
    return inside + tied * (k - inside.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)


# "cpu:0" takes the path of a GPU.
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("k", [1, 10, 400])
@pytest.mark.parametrize("case", ["near ties", "copies", "far clusters", "one wild row", "tiny"])
def test_float32_decides_no_neighbour_that_float64_would_not(case, k, device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 40))
    Z = {
        "near ties": np.repeat(X[::4], 4, axis=0) + 1e-7 * rng.normal(size=X.shape),
        "copies": np.repeat(X[::2], 2, axis=0),
        "far clusters": X + 100 * rng.integers(2, size=(800, 1)),
        "one wild row": X * np.r_[1e4, np.ones(799)][:, None],
        "tiny": 1e-30 * (X + rng.normal(size=X.shape)),
    }[case]
    expected = np.vdot(chances(X, k), chances(Z, k)) / (800 * k)
    slack = 3 / (800 * k) * (case == "near ties" and k == 1)  # Some of these tie in float64 too.
    assert alignment(X, Z, k, device=device) == pytest.approx(expected, abs=1e-9 + slack)


def test_products_on_a_device_are_those_of_numpy():
    A, B = np.random.default_rng(0).normal(size=(2, 30, 8)).astype(np.float32)
    assert_allclose(dot_products(A, B, "cpu:0"), A @ B.T, atol=1e-5)


def test_mance_searches_among_a_bounded_number_of_rows():
    X, labels = blobs(rows=300)
    eraser = erasebench.eraser("mance", rounds=2, steps=8, reference_rows=100, random_state=0)
    assert np.isfinite(eraser.fit_transform(X, concept=labels)).all()
    assert eraser.reference_.shape == (100, 8)
