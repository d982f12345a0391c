"""Record a plugin's parameters as JSON data, also those that are Python objects.

An object is recorded as its name and a hash of its state, as in `Kernel() #3f2a81c07d`. That does
not work for a user's function, which may read any variable, or for a class from a notebook. Such
an object is *opaque*. It gets a random hash, so that it never shares a row of a table with another
object, and the results that were computed with it are never reused.
"""

import sys
import sysconfig
import uuid
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from erasebench.arrays import to_numpy
from erasebench.protocol.fingerprints import fingerprint, plain
from erasebench.protocol.sources import file_of_module, source_hash

_HASH_LENGTH = 10
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), "site-packages", "dist-packages")
# The random id of each opaque object that is still alive.
_RANDOM_IDS: WeakKeyDictionary[object, str] = WeakKeyDictionary()


def record_value(value: object) -> Any:
    """Return a parameter as JSON data, in which each object is its name and a hash."""
    return _Recorder().record(value)


def label_value(value: Any) -> Any:
    """Return a parameter as `record_value` does, but an array as a hash.

    The result goes into a plugin's label, its name with its parameters, which must stay short.
    """
    if getattr(value, "ndim", 0):
        return f"array #{fingerprint(record_value(value))[:_HASH_LENGTH]}"
    return record_value(value)


def is_opaque(value: object) -> bool:
    """Return whether a parameter is, or holds, an object whose behaviour cannot be hashed."""
    recorder = _Recorder()
    recorder.record(value)
    return recorder.met_opaque_object


class _Recorder:
    """A walk through a value and all that it holds, which notes whether any of it is opaque."""

    def __init__(self) -> None:
        self.met_opaque_object = False

    def record(self, value: object) -> Any:
        """Return the value as JSON data, in which each object is its name and a hash."""
        return plain(value, self._name_and_hash)

    def _name_and_hash(self, item: object) -> str:
        """Return the text that stands for one object."""
        return f"{plain(item)} #{fingerprint(self._state(item, holders=()))[:_HASH_LENGTH]}"

    def _state(self, item: Any, holders: tuple[int, ...]) -> Any:
        """Return an object's state as JSON data. `holders` has the ids of its containers."""
        if id(item) in holders:  # The object contains itself.
            return holders.index(id(item))
        if isinstance(item, bytes):
            return item.hex()
        torch = sys.modules.get("torch")
        if torch and isinstance(item, torch.Tensor):
            return plain(to_numpy(item))
        if isinstance(item, np.ufunc) and getattr(np, item.__name__, None) is item:
            return repr(item)
        if isinstance(item, ModuleType | type | FunctionType):
            return self._identify_code(item)
        try:
            reduction = item.__reduce_ex__(4)  # What pickle's protocol 4 would store.
        except Exception:
            return self._random_id(item)
        # A reduction that is only a name belongs to a function, such as a compiled or a cached one.
        if isinstance(reduction, str) and not _is_library(getattr(item, "__module__", None)):
            return self._random_id(item)
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduction]
        return plain(parts, lambda part: self._state(part, (*holders, id(item))))

    def _identify_code(self, item: ModuleType | type | FunctionType) -> Any:
        """Return what identifies a module, a class or a function.

        That is its name if it is a library's, a hash of its source if it is a class from a user's
        file, and otherwise a random id.
        """
        if isinstance(item, ModuleType):
            return repr(item) if _is_library(item.__name__) else self._random_id(item)
        # "<lambda>" is no name, and anything under "<locals>" may hold a function's variables.
        if "<" in item.__qualname__:
            return self._random_id(item)
        if _is_library(item.__module__):
            if isinstance(item, type):
                return repr(item)
            # The False means nothing, but must stay: a dataset's parameters are hashed into the id
            # under which its results are stored.
            return [item.__module__, item.__qualname__, False]
        if isinstance(item, type) and file_of_module(item.__module__):
            return source_hash(item)
        return self._random_id(item)

    def _random_id(self, item: object) -> str:
        """Note an opaque object, and return a random id that stays with it while it lives."""
        self.met_opaque_object = True
        random_id = uuid.uuid4().hex
        try:
            return _RANDOM_IDS.setdefault(item, random_id)
        except TypeError:  # It cannot be hashed, or weakly referred to.
            return random_id


def _is_library(module: str | None) -> bool:
    """Return whether a module is part of Python or of an installed library, and not a user's."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    file = file_of_module(module)
    return file is None or any(folder in file for folder in _LIBRARY_FOLDERS)
