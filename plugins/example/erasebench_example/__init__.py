"""An example of a plugin package. The entry point in pyproject.toml names this module."""

import erasebench
from erasebench_example.digits_parity import DigitsParity
from erasebench_example.edit_size import EditSize
from erasebench_example.residual import Residual


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    """Return the erasers that this package adds."""
    return [Residual]


@erasebench.hookimpl
def erasebench_datasets() -> list[type[erasebench.Dataset]]:
    """Return the datasets that this package adds."""
    return [DigitsParity]


@erasebench.hookimpl
def erasebench_metrics() -> list[type[erasebench.Metric]]:
    """Return the metrics that this package adds."""
    return [EditSize]
