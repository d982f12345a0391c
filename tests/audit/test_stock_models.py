"""Test that the audit finds whatever a user would get from one of scikit-learn's stock models.

Each seed gives a table that hides its concept in one of the PATTERNS. `stock_readings` returns each
stock model's score on it, on the same scale as leakage.
"""

import pytest

from auditing import leakage
from varied_tables import PATTERNS, stock_readings, varied_table

# Each pattern comes up once in CI. The other seeds run with the slow tests.
N_SEEDS_IN_CI = len(PATTERNS)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=pytest.mark.slow if seed >= N_SEEDS_IN_CI else ())
        for seed in range(300)
    ],
)
def test_the_audit_is_never_far_below_a_stock_model(seed):
    X, labels = varied_table(seed)
    readings = stock_readings(X, labels)
    assert leakage(X, labels) >= max(readings.values()) - 0.1, readings
