import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier

import erasebench
from erasebench_plugins.metrics.alignment import Alignment, alignment
from erasebench_plugins.metrics.probe_accuracy import ProbeAccuracy
from erasebench_plugins.metrics.rank import Rank
from erasebench_plugins.metrics.ws353 import WordSim353, read_ratings
from toys import blobs, evaluation


def brute_force_alignment(X, Z, k):
    def neighbours(points, row):
        others = [other for other in range(len(points)) if other != row]
        return set(sorted(others, key=lambda o: np.linalg.norm(points[o] - points[row]))[:k])

    return np.mean([len(neighbours(X, row) & neighbours(Z, row)) / k for row in range(len(X))])


@pytest.mark.parametrize("k", [1, 7, 30, 59])
@pytest.mark.parametrize("block_entries", [1, 500, 10**6])
def test_alignment_matches_brute_force(k, block_entries):
    X = blobs(rows=60)[0]
    Z = np.tanh(X[:, :5]) + 0.3 * blobs(rows=60, seed=1)[0][:, :5]
    assert_allclose(alignment(X, Z, k, block_entries), brute_force_alignment(X, Z, k))


@pytest.mark.parametrize("k", [10, 100, 250])
def test_lemma_2_random_output_scores_k_over_n(k):
    X = blobs(rows=500)[0]
    draws = [np.random.default_rng(seed).normal(size=X.shape) for seed in range(1, 9)]
    assert_allclose(np.mean([alignment(X, Z, k) for Z in draws]), k / 500, atol=0.006)


def test_ties_do_not_let_row_order_matter():
    X = np.sort(blobs(rows=100)[0], axis=0)
    assert_allclose(alignment(X, np.full_like(X, 0.1), 50), 50 / 99)
    coarse, order = np.round(X[:, :2]) / 3, np.random.default_rng(0).permutation(100)
    assert_allclose(alignment(X, coarse, 20), alignment(X[order], coarse[order], 20))


def test_alignment_ignores_rotation_scale_and_a_large_offset():
    X = blobs()[0]
    rotation = np.linalg.qr(blobs(rows=8, seed=1)[0]).Q
    assert_allclose(alignment(X, 1e-4 * X @ rotation + 1e3, 200), 1)
    assert alignment(X, (X + 1e4).astype(np.float32), 10) > 0.995


def test_alignment_never_holds_the_whole_distance_matrix():
    X = blobs(rows=3000)[0]
    tracemalloc.start()
    alignment(X, X, 1500, block_entries=30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2  # Less than a byte for each pair.


def test_alignment_uses_half_of_the_test_rows():
    (X, labels), Z = blobs(rows=80), blobs(rows=80, seed=1)[0]
    expected = brute_force_alignment(X[40:], Z[40:], 20)
    assert_allclose(Alignment().score(evaluation(X, Z, labels)), expected)
    with pytest.raises(erasebench.Unavailable, match="Lower k"):
        Alignment(k=40).score(evaluation(X, Z, labels))


def test_rank_sees_through_float32_rounding():
    X, labels = blobs(width=40)
    basis = np.linalg.qr(blobs(rows=40, width=3)[0]).Q
    projected = (X - X @ basis @ basis.T + 1).astype(np.float32)
    ranks = [Rank().score(evaluation(X, Z, labels)) for Z in (X, projected, np.full_like(X, 0.1))]
    assert ranks == [40, 37, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_probe_is_the_papers_and_standardising_unstalls_it():
    X, labels = blobs(rows=2000)
    probe = MLPClassifier(max_iter=20, random_state=0).fit(X[:1000], labels[:1000])
    assert ProbeAccuracy().score(evaluation(X, X, labels)) == probe.score(X[1000:], labels[1000:])
    shrunk = evaluation(X, X * 1e-4 + 1, labels)
    assert ProbeAccuracy().score(shrunk) < 0.6
    assert ProbeAccuracy(standardise=True).score(shrunk) > 0.95


# A stand-in for the ratings: pair i is rated i/40.
RATINGS = "Word 1,Word 2,Human (mean)\n" + "".join(f"Base,w{i},{i / 40}\n" for i in range(353))


def test_ws353_is_the_rank_correlation_of_the_erased_cosines(write, monkeypatch):
    write("data/wordsim353/combined.csv", RATINGS)
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    angles = np.linspace(1.5, 0.1, 300)  # The other 53 words are unknown.
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * np.linspace(9, 1, 300)[:, None]
    words = erasebench.Vocabulary(["base", *(f"w{i}" for i in range(300))], [[1, 0], *vectors])
    X, labels = blobs()

    def score(transform):
        return WordSim353().score(evaluation(X, X, labels, vocabulary=words, transform=transform))

    assert_allclose(score(np.copy), 1)
    assert_allclose(score(lambda V: np.where(V[:, 1:] == 0, [[0, 1]], V)), -1)
    with pytest.raises(erasebench.Unavailable, match="equally similar"):
        score(np.ones_like)


def test_ratings_are_read_from_the_zip_and_unpacked(write):
    expected = read_ratings(write("combined.csv", RATINGS))
    assert expected[20] == ("base", "w20", 0.5)
    with zipfile.ZipFile("ratings.zip", "w") as archive:
        archive.writestr("combined.csv", RATINGS.replace("\n", "\r\n"))
    assert read_ratings(Path("ratings.zip")) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RATINGS.replace(",", ";").replace(".", ",").encode(), "first line"),
        (f"Title\n\n{RATINGS}".encode(), "first line"),
        (RATINGS.replace("Word 1,Word 2", "Word 2,Word 1").encode(), "first line"),
        (RATINGS.encode("utf-16"), "utf-8"),
        (RATINGS.replace("w20,0.5", "w20,0,5").encode(), "'Base,w20,0,5' is not"),
        (RATINGS.replace("w20,0.5", "w20,").encode(), "'Base,w20,' is not"),
        (RATINGS.replace("w20,0.5", "w20,nan").encode(), "'Base,w20,nan' is not"),
        (RATINGS.replace("Base,w20,0.5\n", "").encode(), "352 rows"),
        (b"", "first line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ratings_in_another_form_are_refused(content, cause):
    Path("saved.csv").write_bytes(content)
    with pytest.raises(erasebench.Unavailable, match=f"not the published file: .*{cause}"):
        read_ratings(Path("saved.csv"))
