"""Hashes of values and arrays, from which the keys of fits and scores are made."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.dataset import Data
from erasebench.results.digests import digest


def fingerprint(*parts: Any) -> str:
    return digest(*plain(parts))


def _name(value: Any) -> str:
    text = repr(value)  # That of a function holds its address, as does the default one.
    return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else text


def plain(value: Any, other: Callable[[Any], Any] = _name) -> Any:
    """A value as JSON data that is the same in every process. `other` converts what is no data."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), other)
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each, other) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, other) for each in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(each, other) for each in value), key=repr)
    return other(value)


def array_fingerprint(array: Array | None) -> str | None:
    if array is None:
        return None
    content = hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).hexdigest()
    return fingerprint(array.dtype.str, array.shape, content)


def data_fingerprint(data: Data, concept: str) -> str:
    """Covers the numbers that an eraser or metric can see of the data."""
    task, vocabulary = data.task, data.vocabulary
    arrays = [data.X, data.concepts[concept].values, data.groups, data.splits]
    arrays += [None if task is None else task.values, vocabulary.vectors if vocabulary else None]
    arrays += [attribute.values for attribute in data.concepts[concept].attributes.values()]
    return fingerprint(
        [array_fingerprint(array) for array in arrays],
        "\n".join(vocabulary.words) if vocabulary else None,
        *data.probed_classes,
    )
