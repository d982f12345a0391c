"""Turn an eraser's fitted state into JSON data and arrays, and back, without pickle.

Plain values and lists stay as they are. Any other value becomes a JSON object whose keys say what
it was, such as {"array": "3"} or {"tuple": [1, 2]}. Nothing in it can name code to import or call.
`stored_objects.py` has the only objects that it can hold.
"""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.errors import InputError

# The containers that can be saved, by the key under which their items are stored.
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered": OrderedDict}


class Packer:
    """Turns the values of one eraser into JSON data, and gathers their arrays in `arrays`."""

    def __init__(self, eraser_class: type) -> None:
        self._eraser_class = eraser_class
        self.arrays: dict[str, Array] = {}

    def pack(self, value: Any, path: str) -> Any:
        """Return a value as JSON data, or raise `InputError` if it cannot be saved.

        `path` names the value in that error, as in "self.network_".
        """
        if isinstance(value, np.generic):
            return {"scalar": self.pack(np.asarray(value), path)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, np.ndarray):
            return self._pack_array(value, path)
        if type(value) is list:
            return [self.pack(item, path) for item in value]
        for key, container in _COLLECTIONS.items():
            if type(value) is container:
                return {key: self.pack(list(value), path)}
        for key, container in _MAPPINGS.items():
            if type(value) is container:
                pairs = [self.pack([name, item], f"{path}.{name}") for name, item in value.items()]
                return {key: pairs}
        return self._pack_object(value, path)

    def _pack_object(self, value: Any, path: str) -> Any:
        """Return a value of torch or scikit-learn as JSON data."""
        from erasebench.contracts.stored_objects import pack_object  # Late, since it loads both.

        packed = pack_object(value, self._eraser_class, lambda part: self.pack(part, path))
        if packed is None:
            raise _unsavable_error(path, type(value).__name__)
        return packed

    def _pack_array(self, array: Array, path: str) -> dict[str, Any]:
        """Return an array as JSON data: its key in `arrays` for numbers, or else its items."""
        if array.dtype.kind in "OU":  # Objects or strings, which safetensors cannot hold.
            items = self.pack(array.ravel().tolist(), path)
            return {"items": items, "dtype": array.dtype.kind, "shape": array.shape}
        if array.dtype.kind not in "biuf":  # Booleans, integers and floats.
            raise _unsavable_error(path, str(array.dtype))
        key = str(len(self.arrays))
        self.arrays[key] = np.array(array, order="C")
        return {"array": key}


def unpack(packed: Any, arrays: Mapping[str, Array], eraser_class: type) -> Any:
    """Return the value that a `Packer` for this eraser's class turned into JSON data and arrays."""

    def unpack_part(part: Any) -> Any:
        """Unpack a value that lies within this one."""
        return unpack(part, arrays, eraser_class)

    match packed:
        case list():
            return [unpack_part(item) for item in packed]
        case {"array": key}:
            return np.array(arrays[key])
        case {"scalar": array}:
            return unpack_part(array)[()]  # This takes the NumPy scalar out of a 0-D array.
        case {"float": text}:
            return float(text)
        case {"items": items, "dtype": dtype_kind, "shape": shape}:
            array = np.fromiter(unpack_part(items), object, len(items)).reshape(shape)
            return array.astype(str) if dtype_kind == "U" else array
        case {"tensor": _} | {"object": _}:
            from erasebench.contracts.stored_objects import unpack_object  # Late, as above.

            return unpack_object(packed, eraser_class, unpack_part)
        case dict():
            [(key, items)] = packed.items()
            container = (_COLLECTIONS | _MAPPINGS)[key]
            return container(unpack_part(items))
    return packed


def _unsavable_error(path: str, type_name: str) -> InputError:
    """Return the error for a value of a type that cannot be saved."""
    return InputError(
        f"{path} holds a {type_name}, which cannot be saved without pickle. Keep fitted state in "
        "arrays, plain values and torch modules, or convert it in get_state and set_state."
    )
