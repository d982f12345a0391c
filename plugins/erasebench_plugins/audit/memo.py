"""Compute something once for each evaluation or attack, whoever asks first."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Subject = TypeVar("Subject")
Value = TypeVar("Value")


def shared(compute: Callable[[Subject], Value]) -> Callable[[Subject], Value]:
    """The value lives as long as its subject, to which it must hold no reference."""
    values: WeakKeyDictionary[Subject, Value] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(subject: Subject) -> Value:
        if subject not in values:
            values[subject] = compute(subject)
        return values[subject]

    return remembered
