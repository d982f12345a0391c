"""The KRaM paper's metrics agree with brute force, with scikit-learn and with its lemmas.

Alignment is the share of each row's k nearest neighbours in X that are also its k nearest in Z.
The helper `evaluation` makes the first half of the rows train rows, and the second test rows.
"""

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


def nearest_rows(points, row, k):
    """Return the set of the k other row numbers whose points lie nearest to that of `row`."""
    others = [other for other in range(len(points)) if other != row]
    others.sort(key=lambda other: np.linalg.norm(points[other] - points[row]))
    return set(others[:k])


def brute_force_alignment(X, Z, k):
    """Return the alignment of X and Z, by sorting all distances for one row at a time."""
    shares = []
    for row in range(len(X)):
        shared_neighbours = nearest_rows(X, row, k) & nearest_rows(Z, row, k)
        shares.append(len(shared_neighbours) / k)
    return np.mean(shares)


@pytest.mark.parametrize("k", [1, 7, 30, 59])
@pytest.mark.parametrize("block_entries", [1, 500, 10**6])
def test_alignment_matches_brute_force(k, block_entries):
    X, _ = blobs(rows=60)
    noise, _ = blobs(rows=60, seed=1)
    Z = np.tanh(X[:, :5]) + 0.3 * noise[:, :5]

    assert_allclose(alignment(X, Z, k, block_entries), brute_force_alignment(X, Z, k))


@pytest.mark.parametrize("k", [10, 100, 250])
def test_lemma_2_random_output_scores_k_over_n(k):
    X, _ = blobs(rows=500)
    random_outputs = [np.random.default_rng(seed).normal(size=X.shape) for seed in range(1, 9)]

    scores = [alignment(X, Z, k) for Z in random_outputs]

    assert_allclose(np.mean(scores), k / 500, atol=0.006)


def test_ties_do_not_let_row_order_matter():
    # Once the rows are sorted, breaking ties by row number would favour true neighbours.
    X, _ = blobs(rows=100)
    X = np.sort(X, axis=0)

    all_rows_equal = np.full_like(X, 0.1)
    assert_allclose(alignment(X, all_rows_equal, 50), 50 / 99)  # That is chance.

    many_ties = np.round(X[:, :2]) / 3
    order = np.random.default_rng(0).permutation(100)
    assert_allclose(alignment(X, many_ties, 20), alignment(X[order], many_ties[order], 20))


def test_alignment_ignores_rotation_scale_and_a_large_offset():
    X, _ = blobs()
    square_matrix, _ = blobs(rows=8, seed=1)
    rotation = np.linalg.qr(square_matrix).Q

    assert_allclose(alignment(X, 1e-4 * X @ rotation + 1e3, 200), 1)
    assert alignment(X, (X + 1e4).astype(np.float32), 10) > 0.995


def test_alignment_never_holds_the_whole_distance_matrix():
    X, _ = blobs(rows=3000)

    tracemalloc.start()
    alignment(X, X, 1500, block_entries=30_000)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 3000**2  # That is less than a byte for each pair.


def test_the_default_k_of_alignment_is_half_of_the_test_rows():
    X, labels = blobs(rows=80)
    Z, _ = blobs(rows=80, seed=1)

    score = Alignment().score(evaluation(X, Z, labels))

    assert_allclose(score, brute_force_alignment(X[40:], Z[40:], 20))


def test_alignment_refuses_a_k_as_large_as_the_number_of_test_rows():
    X, labels = blobs(rows=80)
    Z, _ = blobs(rows=80, seed=1)

    with pytest.raises(erasebench.Unavailable, match="Lower k"):
        Alignment(k=40).score(evaluation(X, Z, labels))


def test_rank_sees_through_float32_rounding():
    X, labels = blobs(width=40)
    three_columns, _ = blobs(rows=40, width=3)
    removed_directions = np.linalg.qr(three_columns).Q
    projected = (X - X @ removed_directions @ removed_directions.T + 1).astype(np.float32)
    constant = np.full_like(X, 0.1)

    ranks = [Rank().score(evaluation(X, Z, labels)) for Z in (X, projected, constant)]

    assert ranks == [40, 37, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_probe_is_the_papers_mlp():
    X, labels = blobs(rows=2000)
    papers_probe = MLPClassifier(max_iter=20, random_state=0).fit(X[:1000], labels[:1000])

    accuracy = ProbeAccuracy().score(evaluation(X, X, labels))

    assert accuracy == papers_probe.score(X[1000:], labels[1000:])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_shrinking_the_output_fools_the_probe_unless_it_standardises():
    X, labels = blobs(rows=2000)
    shrunk = evaluation(X, X * 1e-4 + 1, labels)

    assert ProbeAccuracy().score(shrunk) < 0.6
    assert ProbeAccuracy(standardise=True).score(shrunk) > 0.95


# A made-up file of WordSim-353's ratings, in which the pair ("Base", "w{i}") is rated i / 40.
RATINGS = "Word 1,Word 2,Human (mean)\n" + "".join(f"Base,w{i},{i / 40}\n" for i in range(353))


def test_ws353_is_the_rank_correlation_of_the_erased_cosines(write, monkeypatch):
    write("data/wordsim353/combined.csv", RATINGS)
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    # The higher a word's rating, the smaller its angle to "base", which lies on the first axis.
    # The lengths fall, so a dot product would give another order. The other 53 words are unknown.
    angles = np.linspace(1.5, 0.1, 300)
    lengths = np.linspace(9, 1, 300)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * lengths[:, None]
    rated_words = [f"w{i}" for i in range(300)]
    vocabulary = erasebench.Vocabulary(["base", *rated_words], [[1, 0], *vectors])
    X, labels = blobs()

    def score(transform):
        """Return the metric's value for an eraser that applies `transform` to word vectors."""
        return WordSim353().score(
            evaluation(X, X, labels, vocabulary=vocabulary, transform=transform)
        )

    def move_base_to_second_axis(word_vectors):
        """Replace the vector of "base" by [0, 1], which reverses the order of the angles."""
        is_base = word_vectors[:, 1:] == 0
        return np.where(is_base, [[0, 1]], word_vectors)

    assert_allclose(score(np.copy), 1)
    assert_allclose(score(move_base_to_second_axis), -1)
    with pytest.raises(erasebench.Unavailable, match="equally similar"):
        score(np.ones_like)


def test_ratings_are_read_from_the_csv_file_or_from_its_zip(write):
    from_csv = read_ratings(write("combined.csv", RATINGS))
    assert from_csv[20] == ("base", "w20", 0.5)

    with zipfile.ZipFile("ratings.zip", "w") as archive:
        archive.writestr("combined.csv", RATINGS.replace("\n", "\r\n"))
    assert read_ratings(Path("ratings.zip")) == from_csv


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
    # Only the cause names a case, because the content is too long.
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ratings_in_another_form_are_refused(content, cause):
    Path("saved.csv").write_bytes(content)
    with pytest.raises(erasebench.Unavailable, match=f"not the published file: .*{cause}"):
        read_ratings(Path("saved.csv"))
