"""`RowNoise` is standard normal, depends on the row and the key alone, and needs the train rows."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from erasebench_plugins.erasers.inputs.row_noise import RowNoise


def noise_of(module, X):
    """Return the module's noise for an array of rows."""
    return module(torch.tensor(X)).numpy()


def make_rows(rows, width, seed=0):
    """Return standard normal rows in float32."""
    return np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)


@pytest.mark.parametrize(
    "X",
    [
        pytest.param(make_rows(20_000, 40), id="vectors"),
        pytest.param(np.arange(20_000.0)[:, None], id="a counter"),
        pytest.param(np.indices((200, 100)).reshape(2, -1).T * [1e-6, 1e6], id="a lattice"),
    ],
)
def test_the_noise_is_normal_and_correlates_with_nothing(X):
    noise = noise_of(RowNoise(X, 7, "0"), X)

    assert len(np.unique(noise[:, 0])) > 0.999 * len(X)
    assert kstest(noise.ravel(), "norm").pvalue > 1e-3
    of_next_row = np.roll(noise, 1, axis=0)
    columns = np.column_stack([noise, np.abs(noise), of_next_row, X[:, 0]])
    correlations = np.corrcoef(columns.T) - np.eye(columns.shape[1])
    assert np.abs(correlations).max() < 4 * (3 / len(X)) ** 0.5


def test_a_row_gets_its_noise_in_any_batch_and_precision():
    X = np.random.default_rng(0).normal(size=(500, 2))
    module = RowNoise(X, 5, "0")
    expected = noise_of(module, X)

    assert_allclose(noise_of(module, X[7:8]), expected[7:8], atol=1e-12)
    assert_array_equal(noise_of(module, X.astype(np.float32)), expected)
    assert_array_equal(noise_of(module.float(), X), expected)
    assert np.isfinite(noise_of(module, 1e300 * X)).all()


def test_an_encoders_rounding_errors_seldom_change_the_noise():
    X = make_rows(1000, 384)
    module = RowNoise(X, 1, "0")

    changes = noise_of(module, X + 1e-6 * make_rows(1000, 384, seed=1)) - noise_of(module, X)

    assert np.count_nonzero(changes) <= 3


def test_the_key_needs_both_the_salt_and_every_train_row():
    X = make_rows(2000, 30)
    other_X = np.vstack([X[:-1], -X[-1:]])
    noise = noise_of(RowNoise(X, 1, "0"), X).ravel()

    assert_array_equal(noise_of(RowNoise(X.copy(), 1, "0"), X).ravel(), noise)
    for guess in (RowNoise(other_X, 1, "0"), RowNoise(X, 1, "1")):
        assert abs(np.corrcoef(noise_of(guess, X).ravel(), noise)[0, 1]) < 0.1


def test_repeated_rows_are_counted():
    X = make_rows(100, 3)

    assert RowNoise(X, 1, "0").repeated_share == 0
    assert RowNoise(np.vstack([X, X[:25]]), 1, "0").repeated_share == 50 / 125
