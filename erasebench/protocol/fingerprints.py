"""Hash values, arrays and datasets by their content, so that every process gets the same hash."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.dataset import Data
from erasebench.results.digests import digest


def fingerprint(*values: object) -> str:
    """Return a short hash of the values. An object that is not data counts only by its `repr`."""
    return digest(*plain(values))


def _stable_repr(value: object) -> str:
    """Return an object's `repr`, or only its name if that `repr` holds a memory address."""
    text = repr(value)
    if " at 0x" in text:
        return getattr(value, "__qualname__", type(value).__qualname__)
    return text


def plain(value: Any, convert_object: Callable[[Any], Any] = _stable_repr) -> Any:
    """Convert a value to plain JSON data that is the same in every process.

    Arrays, tuples and sets become lists. A value of any other type than those, numbers, text, None
    and mappings is replaced by `convert_object(value)`.
    """
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), convert_object)
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item, convert_object) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, convert_object) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, convert_object) for item in value), key=repr)
    return convert_object(value)


def array_fingerprint(array: Array | None) -> str | None:
    """Return a short hash of an array's type, shape and bytes, or None for no array."""
    if array is None:
        return None
    content = hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).hexdigest()
    return fingerprint(array.dtype.str, array.shape, content)


def data_fingerprint(data: Data, concept_name: str) -> str:
    """Return a short hash of all the numbers and words that an eraser or metric sees of a dataset.

    This hash stands in for the checksum of a dataset that has none. Stored results hold it, so the
    way in which it is computed must not change.
    """
    concept = data.concepts[concept_name]
    vocabulary = data.vocabulary
    arrays = [
        data.X,
        concept.values,
        data.groups,
        data.splits,
        None if data.task is None else data.task.values,
        vocabulary.vectors if vocabulary else None,
        *(attribute.values for attribute in concept.attributes.values()),
    ]
    if data.twins is not None:  # Only then, so that the hashes of other datasets stay the same.
        arrays.append(data.twins)
    words = "\n".join(vocabulary.words) if vocabulary else None
    return fingerprint([array_fingerprint(array) for array in arrays], words, *data.probed_classes)
