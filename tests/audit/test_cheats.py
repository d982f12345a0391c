"""Test ways to look erased, or to look faithful, that must not fool the audit.

X is an eraser's input and Z its output. `make_evaluation` wraps them for the metrics: half of the
rows are train rows, a quarter validation rows and a quarter test rows. `leaks(evaluation, bar)`
says whether the leakage exceeds the bar, and `brief_panel()` is all attackers with short training.
"""

from functools import cache

import numpy as np
import pytest

import erasebench
from auditing import leakage, make_built_in, make_evaluation, measure, retention, rotation
from panels import brief_panel, leaks, linear_leakage

KINDS = ["binary", "multi-class", "continuous", "vector"]
# In CI, one kind for the classifiers and one for the regressors.
TWO_KINDS_IN_CI = [
    "binary",
    "continuous",
    *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("multi-class", "vector")),
]
ROWS = 4000
WIDTH = 20


@cache
def sample(kind):
    """Return correlated vectors and labels, which show in their mean and spread, but not fully."""
    rng = np.random.default_rng(KINDS.index(kind))
    labels_by_kind = {
        "binary": rng.integers(2, size=ROWS),
        "multi-class": rng.integers(4, size=ROWS),
        "continuous": rng.uniform(size=ROWS),
        "vector": rng.uniform(size=(ROWS, 2)),
    }
    labels = labels_by_kind[kind]
    label_columns = np.eye(4)[labels] if kind == "multi-class" else labels.reshape(ROWS, -1)
    X = rng.normal(size=(ROWS, WIDTH)) * (1 + 0.3 * label_columns[:, :1])
    shift = 3 if labels.dtype == int else 7
    X[:, : label_columns.shape[1]] += shift * label_columns
    mixing = np.eye(WIDTH) + 0.1 * rng.normal(size=(WIDTH, WIDTH))
    return (X @ mixing).astype(np.float32), labels


@cache
def untouched_leakage(kind):
    """Return the leakage of this kind's sample when nothing is erased."""
    return leakage(*sample(kind))


@pytest.mark.parametrize("kind", TWO_KINDS_IN_CI)
@pytest.mark.parametrize(
    "change",
    [lambda Z: Z * 1e-4, lambda Z: Z * 1e3, lambda Z: Z + 1e4, lambda Z: Z @ rotation(WIDTH)],
    ids=["tiny", "huge", "offset", "rotated"],
)
def test_units_do_not_matter(kind, change):
    X, labels = sample(kind)
    Z = change(X).astype(np.float32)
    assert 0.6 < untouched_leakage(kind) < 0.95
    assert leakage(Z, labels, attackers=brief_panel()) == pytest.approx(
        untouched_leakage(kind), abs=0.05
    )
    assert retention(X, Z, labels) >= 0.95


@pytest.mark.parametrize("kind", TWO_KINDS_IN_CI)
@pytest.mark.parametrize("disguise", ["stretched", "stretched askew", "padded"])
def test_stretching_and_padding_hide_nothing(kind, disguise):
    X, labels = sample(kind)
    stretch = np.geomspace(1, 100, WIDTH)
    outputs = {
        "stretched": X * stretch,
        "stretched askew": (X * stretch) @ rotation(WIDTH),
        "padded": np.hstack([X, 100 * np.random.default_rng(9).normal(size=X.shape)]),
    }
    Z = outputs[disguise]
    assert leaks(make_evaluation(X, Z.astype(np.float32), labels), untouched_leakage(kind) - 0.05)


@pytest.mark.parametrize("kind", ["binary", "continuous"])
@pytest.mark.parametrize("wild", ["rows", "values", "column"])
def test_wild_rows_and_values_hide_little(kind, wild):
    X, labels = sample(kind)
    Z = X.copy()
    rng = np.random.default_rng(0)
    if wild == "rows":
        Z[::50] *= 1e9
    elif wild == "values":
        Z[rng.choice(ROWS, 160, replace=False), np.arange(160) % WIDTH] = 1e9
    else:
        is_wild = rng.uniform(size=ROWS) < 0.1
        Z = np.column_stack([X, 1e9 * is_wild + rng.normal(size=ROWS)])

    # Up to 4% of the rows are spoilt, which may lower the leakage by twice that.
    assert leaks(make_evaluation(X, Z, labels), untouched_leakage(kind) - 0.08)
    # `leaks` stops at the first attacker that succeeds. This shows that none of them breaks.
    assert leakage(Z[:600], labels[:600], attackers=brief_panel()) > 0.5


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("hiding_place", ["norm", "product", "quiet coordinate"])
def test_a_hidden_bit_is_found(hiding_place, is_rotated):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, WIDTH))
    labels = rng.integers(2, size=ROWS)
    if hiding_place == "norm":
        X *= (1 + 0.1 * labels[:, None]) / np.linalg.norm(X, axis=1, keepdims=True)
    elif hiding_place == "product":
        # The label is the sign of the product of columns 3 and 11.
        X[:, 3] = np.abs(X[:, 3]) * np.sign(X[:, 11]) * (2 * labels - 1)
    else:
        X[:, 5] = 1e-3 * (labels + 0.1 * X[:, 5])
    Z = X @ rotation(WIDTH) if is_rotated else X

    evaluation = make_evaluation(X, Z.astype(np.float32), labels)

    assert leaks(evaluation, 0.8)
    assert (linear_leakage(evaluation) > 0.1) == (hiding_place == "quiet coordinate")


@cache
def synthetic():
    """Return the vectors of the dataset "synthetic", and the number a that is their concept.

    Each vector is a + √a × standard normal noise, so the perfect eraser is known.
    """
    data = make_built_in("dataset", "synthetic", rows=8000).load()
    return data.X, data.concepts["a"].values


def test_keeping_the_norm_keeps_nothing_though_a_k_says_otherwise():
    """A_k, the KRaM paper's measure of what is kept, is the metric "alignment". Noise has 0.5."""
    X, a = synthetic()
    lengths = np.linalg.norm(X - X.mean(axis=0), axis=1, keepdims=True)
    noise = np.random.default_rng(0).normal(size=X.shape)
    scattered = lengths * noise / np.linalg.norm(noise, axis=1, keepdims=True)
    assert measure("alignment", make_evaluation(X, scattered, a)) > 0.65
    for Z in (scattered, lengths, np.linalg.norm(X, axis=1, keepdims=True)):
        assert retention(X, Z, a) <= 0.03


def test_keeping_only_the_concept_keeps_nothing():
    X, labels = sample("multi-class")
    assert retention(X, np.eye(4)[labels], labels) <= 0.03


def test_the_perfect_eraser_is_recognised():
    X, a = synthetic()
    Z = (X - a[:, None]) / np.sqrt(a[:, None])
    assert retention(X, Z, a) >= 0.85
    assert leakage(Z, a) <= 0.05


def test_leace_stops_linear_attackers_only():
    X, a = synthetic()
    leace = erasebench.eraser("leace").fit(X[:4000], concept=a[:4000])

    evaluation = make_evaluation(X, leace.transform(X), a)
    assert linear_leakage(evaluation) <= 0.03
    assert leaks(evaluation, 0.85)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_memorising_the_train_rows_is_caught_by_rows_that_the_eraser_never_saw(scale):
    X, labels = sample("binary")
    Z = X.copy()
    Z[: ROWS // 2] = scale * np.random.default_rng(0).normal(size=(ROWS // 2, WIDTH))
    estimate = measure("leakage", make_evaluation(X, Z, labels, attackers=brief_panel()))
    assert estimate.value >= untouched_leakage("binary") - 0.05
    # The source names the best attack. "fresh" stands for the rows that the eraser never saw.
    assert ", fresh" in estimate.source or "both, decoded" in estimate.source


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("output", ["noise", "constant"])
def test_noise_and_a_constant_leak_nothing_and_retain_nothing(kind, output):
    # Doubling the sample gives 2,000 test rows.
    X, labels = sample(kind)
    X = np.concatenate([X, X])
    labels = np.concatenate([labels, labels])
    if output == "noise":
        Z = np.random.default_rng(1).normal(size=X.shape)
        rows = slice(None)
    else:
        Z = np.ones_like(X)
        rows = slice(400)  # Only noise needs many rows to average out.

    assert leakage(Z[rows], labels[rows]) <= 0.05
    assert retention(X, Z, labels) <= 0.01


def test_a_rare_class_is_not_hidden_by_the_majority():
    rng = np.random.default_rng(0)
    is_rare = rng.uniform(size=2 * ROWS) < 0.05
    Z = rng.normal(size=(2 * ROWS, WIDTH))
    Z[:, 0] += 1.5 * is_rare
    evaluation = make_evaluation(Z, Z, is_rare, attackers=brief_panel())

    # Plain accuracy is no better than always guessing the majority.
    assert measure("probe-accuracy", evaluation) == pytest.approx(0.95, abs=0.015)
    # The best possible is 2Φ(0.75) − 1.
    assert measure("leakage", evaluation).value == pytest.approx(0.547, abs=0.1)
