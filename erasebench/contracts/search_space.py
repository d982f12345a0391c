"""The values that an eraser offers for tuning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from erasebench.contracts import parameters
from erasebench.errors import InputError, unknown_name


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_log: bool

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def tidy(self, value: float) -> float:
        """Short enough for a label."""
        rounded = round(value) if self.is_whole else float(f"{value:.3g}")
        return min(max(rounded, self.low), self.high)


def search_space(cls: Any) -> dict[str, Range | list[Any]]:
    """Checked against the eraser's parameters."""
    try:
        return _checked_space(cls)
    except InputError as error:
        raise InputError(f"The search space of {cls.name} is wrong. {error}") from None


def _checked_space(cls: Any) -> dict[str, Range | list[Any]]:
    if not isinstance(cls.search_space, Mapping):
        raise InputError("search_space must map parameters to ranges: {'strength': (0.0, 1.0)}.")
    space = {name: _dimension(name, each) for name, each in cls.search_space.items()}
    others = parameters.defaults(cls).keys()
    for name, each in space.items():
        if name not in others:
            raise InputError(unknown_name("parameter", name, others))
        for value in (each.low, each.high) if isinstance(each, Range) else each:
            parameters.resolve(cls, {name: value}, leave=others - {name})
    if cls.tradeoff is not None and cls.tradeoff not in space:
        raise InputError(
            f"tradeoff: {unknown_name('key of search_space', str(cls.tradeoff), space)}"
        )
    return space


def tradeoff_values(cls: Any, count: int) -> list[Any]:
    """Up to `count` values of the trade-off parameter, from one end of its range to the other."""
    if cls.tradeoff is None:
        return []
    each = search_space(cls)[cls.tradeoff]
    if isinstance(each, list):
        return [each[i] for i in dict.fromkeys(map(round, np.linspace(0, len(each) - 1, count)))]
    spaced = (np.geomspace if each.is_log else np.linspace)(each.low, each.high, count)
    return list(dict.fromkeys(each.tidy(float(value)) for value in spaced))


def _dimension(name: str, written: Any) -> Range | list[Any]:
    match written:
        case list([_, *_]):
            return written
        case tuple((int() | float() as low, int() | float() as high, *scale)) if low < high:
            if not scale or (scale == ["log"] and low > 0):
                return Range(low, high, bool(scale))
    raise InputError(
        f"search_space[{name!r}] must be a list of choices, (low, high), or (low, high, 'log') "
        "with low above 0."
    )
