"""Read and check an eraser's `search_space`: the values of its parameters that tuning may try."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from erasebench.contracts import parameters
from erasebench.contracts.eraser import Eraser
from erasebench.errors import InputError, unknown_name


@dataclass(frozen=True)
class Range:
    """The interval in which tuning may choose a number, on a linear or a logarithmic scale."""

    low: float
    high: float
    is_log: bool

    @property
    def is_whole(self) -> bool:
        """Whether the range holds only integers, which it does if both its ends are integers."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    def holds(self, value: Any) -> bool:
        """Return whether the value is a number that tuning could choose from this range."""
        kinds = int if self.is_whole else (int, float)
        return isinstance(value, kinds) and self.low <= value <= self.high

    def tidy(self, value: float) -> float:
        """Round a value to an integer or to three significant digits, and clip it to the range.

        Tables show the value beside the eraser's name, so it should be short.
        """
        rounded = round(value) if self.is_whole else float(f"{value:.3g}")
        return min(max(rounded, self.low), self.high)


def search_space(cls: type[Eraser]) -> dict[str, Range | list[Any]]:
    """Return the range or the list of choices that an eraser declares for each tuned parameter.

    Raise `InputError` if the declaration is malformed, or does not suit the eraser's parameters.
    """
    try:
        return _read_search_space(cls)
    except InputError as error:
        raise InputError(f"The search space of {cls.name} is wrong. {error}") from None


def tradeoff_values(cls: type[Eraser], count: int) -> list[Any]:
    """Return up to `count` evenly spaced values of the eraser's `tradeoff` parameter, if any."""
    if cls.tradeoff is None:
        return []
    candidates = search_space(cls)[cls.tradeoff]
    if isinstance(candidates, list):
        indices = [round(index) for index in np.linspace(0, len(candidates) - 1, count)]
        return [candidates[index] for index in dict.fromkeys(indices)]
    if candidates.is_log:
        values = np.geomspace(candidates.low, candidates.high, count)
    else:
        values = np.linspace(candidates.low, candidates.high, count)
    rounded = [candidates.tidy(float(value)) for value in values]
    return list(dict.fromkeys(rounded))


def _read_search_space(cls: type[Eraser]) -> dict[str, Range | list[Any]]:
    """Parse `cls.search_space`, and check its names, its values and `cls.tradeoff`."""
    if not isinstance(cls.search_space, Mapping):
        raise InputError("search_space must map parameters to ranges: {'strength': (0.0, 1.0)}.")
    space = {name: _parse_candidates(name, declared) for name, declared in cls.search_space.items()}

    parameter_names = parameters.defaults(cls).keys()
    for name, candidates in space.items():
        if name not in parameter_names:
            raise InputError(unknown_name("parameter", name, parameter_names))
        values = [candidates.low, candidates.high] if isinstance(candidates, Range) else candidates
        for value in values:  # This raises if a value breaks the parameter's annotation.
            parameters.resolve(cls, {name: value}, leave=parameter_names - {name})

    if cls.tradeoff is not None and cls.tradeoff not in space:
        raise InputError(
            f"tradeoff: {unknown_name('key of search_space', str(cls.tradeoff), space)}"
        )
    return space


def _parse_candidates(name: str, declared: Any) -> Range | list[Any]:
    """Return one entry of `search_space` as a `Range` or a list of choices."""
    if isinstance(declared, list) and declared:
        return declared
    if isinstance(declared, tuple):
        match declared:
            case (int() | float() as low, int() | float() as high) if low < high:
                return Range(low, high, is_log=False)
            case (int() | float() as low, int() | float() as high, "log") if 0 < low < high:
                return Range(low, high, is_log=True)
    raise InputError(
        f"search_space[{name!r}] must be a list of choices, (low, high), or (low, high, 'log') "
        "with low above 0."
    )
