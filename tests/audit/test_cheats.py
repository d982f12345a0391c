"""Ways to look erased, or to look faithful, that must not work."""

from functools import cache

import numpy as np
import pytest

import erasebench
from auditing import audited, leakage, made, measure, retention, rotation
from panels import brief_panel, leaks, linear_leakage

KINDS = ["binary", "multi-class", "continuous", "vector"]
# In CI, one kind for the classifiers and one for the regressors.
TWO_KINDS_IN_CI = [
    "binary",
    "continuous",
    *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("multi-class", "vector")),
]
ROWS, WIDTH = 4000, 20


@cache
def sample(kind):
    """Correlated vectors, whose concept shows in their mean and their spread, but not fully."""
    rng = np.random.default_rng(KINDS.index(kind))
    labels = {
        "binary": rng.integers(2, size=ROWS),
        "multi-class": rng.integers(4, size=ROWS),
        "continuous": rng.uniform(size=ROWS),
        "vector": rng.uniform(size=(ROWS, 2)),
    }[kind]
    causes = np.eye(4)[labels] if kind == "multi-class" else labels.reshape(ROWS, -1)
    X = rng.normal(size=(ROWS, WIDTH)) * (1 + 0.3 * causes[:, :1])
    X[:, : causes.shape[1]] += (3 if labels.dtype == int else 7) * causes
    return (X @ (np.eye(WIDTH) + 0.1 * rng.normal(size=(WIDTH, WIDTH)))).astype("f"), labels


@cache
def untouched(kind):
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
    assert 0.6 < untouched(kind) < 0.95
    assert leakage(Z, labels, attackers=brief_panel()) == pytest.approx(untouched(kind), abs=0.05)
    assert retention(X, Z, labels) >= 0.95


@pytest.mark.parametrize("kind", TWO_KINDS_IN_CI)
@pytest.mark.parametrize("disguise", ["stretched", "stretched askew", "padded"])
def test_stretching_and_padding_hide_nothing(kind, disguise):
    X, labels = sample(kind)
    stretch = np.geomspace(1, 100, WIDTH)
    Z = {
        "stretched": X * stretch,
        "stretched askew": (X * stretch) @ rotation(WIDTH),
        "padded": np.hstack([X, 100 * np.random.default_rng(9).normal(size=X.shape)]),
    }[disguise]
    assert leaks(audited(X, Z.astype(np.float32), labels), untouched(kind) - 0.05)


@pytest.mark.parametrize("kind", ["binary", "continuous"])
@pytest.mark.parametrize("wild", ["rows", "values", "column"])
def test_wild_rows_and_values_hide_little(kind, wild):
    X, labels = sample(kind)
    Z, rng = X.copy(), np.random.default_rng(0)
    if wild == "rows":
        Z[::50] *= 1e9
    elif wild == "values":
        Z[rng.choice(ROWS, 160, replace=False), np.arange(160) % WIDTH] = 1e9
    else:
        Z = np.column_stack([X, 1e9 * (rng.uniform(size=ROWS) < 0.1) + rng.normal(size=ROWS)])
    assert leaks(audited(X, Z, labels), untouched(kind) - 0.08)  # Up to 4% of the rows are spoilt.
    assert leakage(Z[:600], labels[:600], attackers=brief_panel()) > 0.5  # No attacker breaks.


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("place", ["norm", "product", "quiet coordinate"])
def test_a_hidden_bit_is_found(place, turned):
    rng = np.random.default_rng(0)
    Z, bit = rng.normal(size=(ROWS, WIDTH)), rng.integers(2, size=ROWS)
    if place == "norm":
        Z *= (1 + 0.1 * bit[:, None]) / np.linalg.norm(Z, axis=1, keepdims=True)
    elif place == "product":
        Z[:, 3] = np.abs(Z[:, 3]) * np.sign(Z[:, 11]) * (2 * bit - 1)
    else:
        Z[:, 5] = 1e-3 * (bit + 0.1 * Z[:, 5])
    evaluation = audited(Z, (Z @ rotation(WIDTH) if turned else Z).astype(np.float32), bit)
    assert leaks(evaluation, 0.8)
    assert (linear_leakage(evaluation) > 0.1) == (place == "quiet coordinate")


@cache
def synthetic():
    data = made("dataset", "synthetic", rows=8000).load()
    return data.X, data.concepts["a"].values


def test_keeping_the_norm_keeps_nothing_though_a_k_says_otherwise():
    X, a = synthetic()
    lengths = np.linalg.norm(X - X.mean(axis=0), axis=1, keepdims=True)
    noise = np.random.default_rng(0).normal(size=X.shape)
    scattered = lengths * noise / np.linalg.norm(noise, axis=1, keepdims=True)
    assert measure("alignment", audited(X, scattered, a)) > 0.65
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
    evaluation = audited(
        X, erasebench.eraser("leace").fit(X[:4000], concept=a[:4000]).transform(X), a
    )
    assert linear_leakage(evaluation) <= 0.03
    assert leaks(evaluation, 0.85)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_memorising_the_training_rows_is_caught_by_fresh_ones(scale):
    X, labels = sample("binary")
    Z = X.copy()
    Z[: ROWS // 2] = scale * np.random.default_rng(0).normal(size=(ROWS // 2, WIDTH))
    found = measure("leakage", audited(X, Z, labels, attackers=brief_panel()))
    assert found.value >= untouched("binary") - 0.05
    assert ", fresh" in found.source or "both, decoded" in found.source


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("output", ["noise", "constant"])
def test_nothing_is_found_in_nothing(kind, output):
    X, labels = (np.concatenate([each, each]) for each in sample(kind))  # 2,000 test rows
    Z = np.random.default_rng(1).normal(size=X.shape) if output == "noise" else np.ones_like(X)
    rows = slice(None if output == "noise" else 400)  # Only noise needs many to average out.
    assert leakage(Z[rows], labels[rows]) <= 0.05
    assert retention(X, Z, labels) <= 0.01


def test_a_rare_class_is_not_hidden_by_the_majority():
    rng = np.random.default_rng(0)
    rare = rng.uniform(size=2 * ROWS) < 0.05
    Z = rng.normal(size=(2 * ROWS, WIDTH))
    Z[:, 0] += 1.5 * rare
    evaluation = audited(Z, Z, rare, attackers=brief_panel())
    assert measure("probe-accuracy", evaluation) == pytest.approx(0.95, abs=0.015)
    # The best possible is 2Φ(0.75) − 1.
    assert measure("leakage", evaluation).value == pytest.approx(0.547, abs=0.1)
