"""The hooks. The entry point in pyproject.toml names this module."""

import erasebench
from erasebench_example.digits_parity import DigitsParity
from erasebench_example.edit_size import EditSize
from erasebench_example.residual import Residual


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    return [Residual]


@erasebench.hookimpl
def erasebench_datasets() -> list[type[erasebench.Dataset]]:
    return [DigitsParity]


@erasebench.hookimpl
def erasebench_metrics() -> list[type[erasebench.Metric]]:
    return [EditSize]
