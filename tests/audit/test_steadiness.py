"""Test that changes that mean nothing, such as rounding or the rows' order, move no leakage."""

from types import SimpleNamespace

import numpy as np
import pytest

import erasebench
from auditing import leakage, make_built_in, make_evaluation, measure
from erasebench_plugins.audit.attempts import AttackResults
from erasebench_plugins.audit.dead_columns import dead_columns


def embeddings():
    """Return vectors and their labels, like an encoder's.

    The rows are few, the concept is in their spread, and two columns hold only rounding errors.
    """
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 60))
    labels = rng.integers(2, size=1200)
    X[:, :12] *= 1 + 0.25 * labels[:, None]
    X = 0.05 * X @ np.linalg.qr(rng.normal(size=(60, 60))).Q
    X[:, :2] *= 1e-20
    return X.astype(np.float32), labels


def bios():
    """Return the real biographies' vectors and genders, or skip the test if they are absent."""
    try:
        data = make_built_in("dataset", "bios").load()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))
    return data.X, data.concepts["gender"].values


ON_BIOS = pytest.param(bios, marks=[pytest.mark.real_data, pytest.mark.slow])


@pytest.mark.parametrize("load", [embeddings, ON_BIOS])
def test_copies_that_differ_in_the_sixth_decimal_leak_alike(load):
    X, labels = load()
    half = len(X) // 2
    Z = erasebench.eraser("leace").fit(X[:half], concept=labels[:half]).transform(X)
    copies = [Z + 1e-6 * np.random.default_rng(seed).normal(size=Z.shape) for seed in range(2)]
    leakages = [
        measure("leakage", make_evaluation(X, output, labels)).value for output in (Z, *copies)
    ]
    assert min(leakages) > 0.15
    assert np.ptp(leakages) <= 0.02


@pytest.mark.parametrize("load", [embeddings, ON_BIOS])
def test_the_order_of_the_rows_changes_nothing_if_the_split_is_fixed(load):
    X, labels = load()
    split = np.where(np.arange(len(X)) % 4, "train", "test")
    order = np.random.default_rng(0).permutation(len(X))
    first = erasebench.audit(X, labels, split=split)
    assert erasebench.audit(X[order], labels[order], split=split[order]) == first


def test_a_faint_column_is_dead_only_if_it_tells_nothing():
    X, labels = embeddings()
    assert dead_columns(X, erasebench.Concept(labels)).tolist() == [0, 1]

    # Now the label is the sign of the product of the two faint columns.
    X[:, 0] = np.abs(X[:, 0]) * np.sign(X[:, 1]) * (2 * labels - 1)
    assert not len(dead_columns(X, erasebench.Concept(labels)))
    assert leakage(X, labels, attackers=[make_built_in("attacker", "quadratic")]) > 0.6


@pytest.mark.parametrize("floor", [0.01, 0.08, 0.25])
def test_a_score_has_no_jump_at_the_floor_and_soon_counts_in_full(floor):
    def credited(score):
        """Return how much of one attack's score counts as leakage, given the noise floor."""
        attempt = SimpleNamespace(score=score, check_score=0.0, dimension=0)
        return AttackResults([attempt], floor).credited_score(attempt)

    assert credited(floor - 1e-6) == 0
    assert credited(floor + 1e-6) < 1e-3
    assert credited(floor + 0.02) == pytest.approx(floor + 0.02)
