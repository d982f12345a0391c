"""Whatever a user gets from a stock model in one line, the audit must find too."""

import pytest

from auditing import leakage
from varied_tables import PATTERNS, stock_readings, varied_table

IN_CI = 2 * len(PATTERNS)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.slow if seed >= IN_CI else ()) for seed in range(300)],
)
def test_the_audit_is_never_far_below_a_stock_model(seed):
    X, labels = varied_table(seed)
    readings = stock_readings(X, labels)
    assert leakage(X, labels) >= max(readings.values()) - 0.1, readings
