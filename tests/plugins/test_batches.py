"""Work done in batches of rows gives the same result as work on all rows, with less memory."""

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

CLOSED_FORM_ERASERS = [
    "leace",
    "oracle-leace",
    "quadratic-leace",
    "mean-projection",
    "splince",
    "pca",
]


def test_moments_match_numpy_across_batches():
    rng = np.random.default_rng(0)
    # The large offset would ruin sums of squares that are taken in float32.
    X = (rng.normal(size=(5000, 5)) + 1e4).astype(np.float32)
    rows = np.arange(5000) > 2500
    columns = np.array([True, False, True, True, True])

    moments = streaming.Moments(X, columns).select_rows(rows)

    selection = X[rows][:, columns]
    assert_allclose(moments.mean, selection.mean(axis=0, dtype=float))
    assert_allclose(moments.covariance(), np.cov(selection.T, bias=True))
    assert_allclose(moments.variances, selection.var(axis=0, dtype=float))


@pytest.mark.parametrize("name", CLOSED_FORM_ERASERS)
def test_a_closed_form_eraser_fits_a_mapped_file_without_loading_it(name, monkeypatch):
    X, labels = blobs(rows=40_000, width=80)
    X[:, 3] = 1  # Leaving out a constant column must not copy the others.
    task = X[:, 5] > 1
    np.save("X.npy", X)
    mapped_X = np.load("X.npy", mmap_mode="r")
    eraser = erasebench.eraser(name)

    tracemalloc.start()
    eraser.fit(mapped_X, task, concept=labels)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < X.nbytes / 3

    # The fit equals one that takes all rows in a single batch.
    monkeypatch.setattr(streaming, "_BATCH_ROWS", len(X))
    unbatched_eraser = erasebench.eraser(name).fit(X, task, concept=labels)
    oracle_arguments = {"concept": labels[:50]} if eraser.needs_concept else {}
    assert_allclose(
        eraser.transform(X[:50], **oracle_arguments),
        unbatched_eraser.transform(X[:50], **oracle_arguments),
        atol=1e-6,
    )


def test_the_error_gives_the_row_of_an_infinite_value_in_a_late_batch():
    X, labels = blobs(rows=5000)
    X[4321, 6] = np.inf

    with pytest.raises(erasebench.InputError, match="row 4321, column 6"):
        erasebench.eraser("leace").fit(X, concept=labels)


def neighbour_probabilities(X, k):
    """Return the probability, for each pair (i, j), that j is among the k nearest rows to i.

    Distances are taken in float64. Rows that tie at the k-th distance share the slots that the
    nearer rows leave open, as if the tie were broken at random.
    """
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    kth_distance = np.sort(distances)[:, k - 1 : k]
    is_nearer = distances < kth_distance
    is_tied = distances == kth_distance
    open_slots = k - is_nearer.sum(axis=1, keepdims=True)
    return is_nearer + is_tied * open_slots / is_tied.sum(axis=1, keepdims=True)


# The device "cpu:0" runs the code that a GPU would run.
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("k", [1, 10, 400])
@pytest.mark.parametrize("case", ["near ties", "copies", "far clusters", "one wild row", "tiny"])
def test_alignment_finds_the_float64_neighbours_where_float32_is_too_coarse(case, k, device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 40))
    output_by_case = {
        "near ties": np.repeat(X[::4], 4, axis=0) + 1e-7 * rng.normal(size=X.shape),
        "copies": np.repeat(X[::2], 2, axis=0),
        "far clusters": X + 100 * rng.integers(2, size=(800, 1)),
        "one wild row": X * np.r_[1e4, np.ones(799)][:, None],
        "tiny": 1e-30 * (X + rng.normal(size=X.shape)),
    }
    Z = output_by_case[case]
    n_neighbours = 800 * k
    n_shared = np.vdot(neighbour_probabilities(X, k), neighbour_probabilities(Z, k))
    tolerance = 1e-9
    if case == "near ties" and k == 1:
        tolerance += 3 / n_neighbours  # A few of these rows tie in float64 too.

    score = alignment(X, Z, k, device=device)

    assert score == pytest.approx(n_shared / n_neighbours, abs=tolerance)


def test_dot_products_on_a_device_match_numpy():
    A, B = np.random.default_rng(0).normal(size=(2, 30, 8)).astype(np.float32)
    assert_allclose(dot_products(A, B, "cpu:0"), A @ B.T, atol=1e-5)


def test_mance_searches_among_a_bounded_number_of_rows():
    X, labels = blobs(rows=300)
    eraser = erasebench.eraser("mance", rounds=2, steps=8, reference_rows=100, random_state=0)

    Z = eraser.fit_transform(X, concept=labels)

    assert np.isfinite(Z).all()
    assert eraser.reference_.shape == (100, 8)
