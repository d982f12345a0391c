"""Cache a function's result for as long as the object that it was computed from exists."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Argument = TypeVar("Argument")
Value = TypeVar("Value")


def cached_per_object(compute: Callable[[Argument], Value]) -> Callable[[Argument], Value]:
    """Decorate a function of one object so that it runs only once for each object.

    In this way, several metrics share the work on one evaluation, and several attackers share the
    work on one attack. The result must hold no reference to the object, or neither is ever freed.
    """
    cache: WeakKeyDictionary[Argument, Value] = WeakKeyDictionary()

    @wraps(compute)
    def compute_once(argument: Argument) -> Value:
        """Return the cached result for this object, after computing it if need be."""
        if argument not in cache:
            cache[argument] = compute(argument)
        return cache[argument]

    return compute_once
