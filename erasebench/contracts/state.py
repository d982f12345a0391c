"""Turn an eraser's fitted state into JSON data and arrays, and back, without pickle.

Plain values and lists stay as they are. Any other value becomes a JSON object whose keys say what
it was, such as {"array": "3"} or {"tuple": [1, 2]}. Nothing in it can name code to import or call:
the only objects are torch modules and scikit-learn estimators, whose classes must come from torch,
from scikit-learn, or from a package of the eraser that is imported already.
"""

import math
import sys
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators
from torch import nn

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.input_record import flatten_record, gather_record
from erasebench.errors import InputError

# The containers that can be saved, by the key under which their items are stored.
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered": OrderedDict}
# Of the attributes that every torch module has, these are state. The others are for its hooks.
_MODULE_STATE = {"training", "_parameters", "_buffers", "_modules"}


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
        if isinstance(value, torch.Tensor):
            return {
                "tensor": self._pack_array(to_numpy(value), path),
                "dtype": str(value.dtype).removeprefix("torch."),
                "parameter": isinstance(value, nn.Parameter),
            }
        if isinstance(value, torch.device):  # The machine that loads the file may have no other.
            return "cpu"
        if isinstance(value, torch.Size):
            return self.pack(tuple(value), path)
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

    def _pack_object(self, value: Any, path: str) -> dict[str, Any]:
        """Return the class's name and the attributes of a module or an estimator."""
        cls = type(value)
        package = _package_of(cls)
        origin = package if package in ("torch", "sklearn") else "own"
        if _find_class(origin, cls.__name__, self._eraser_class) is not cls:
            raise _unsavable_error(path, cls.__name__)
        attributes = flatten_record(vars(value))  # The estimator may be another eraser.
        if isinstance(value, nn.Module):
            for hook_attribute in vars(nn.Module()).keys() - _MODULE_STATE:
                attributes.pop(hook_attribute, None)
        return {"object": cls.__name__, "from": origin, "state": self.pack(attributes, path)}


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
        case {"tensor": array, "dtype": dtype_name, "parameter": is_parameter}:
            # Unlike `getattr`, this lookup cannot set off one of torch's late imports.
            dtype = torch.__dict__[dtype_name]
            tensor = torch.from_numpy(unpack_part(array)).to(dtype)
            return nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor
        case {"object": class_name, "from": origin, "state": attributes}:
            cls = _find_class(origin, class_name, eraser_class)
            if cls is None:
                raise InputError(
                    f"It needs the class {class_name}, which the eraser's package does not have."
                )
            return _rebuild_object(cls, unpack_part(attributes))
        case dict():
            [(key, items)] = packed.items()
            container = (_COLLECTIONS | _MAPPINGS)[key]
            return container(unpack_part(items))
    return packed


def _rebuild_object(cls: Any, attributes: dict[str, Any]) -> Any:
    """Return a module or an estimator with these attributes, without calling its constructor."""
    instance = cls.__new__(cls)
    attributes = gather_record(attributes)
    if isinstance(instance, nn.Module):
        nn.Module.__init__(instance)
        instance.__setstate__(attributes)  # type: ignore[no-untyped-call]
    else:
        instance.__dict__.update(attributes)
    return instance


def _find_class(origin: str, name: str, eraser_class: type) -> type | None:
    """Return the class of a module or an estimator by name, or None if there is none or several.

    `origin` is "sklearn", "torch", or "own" for the packages of the eraser's class and its bases.
    """
    if origin == "sklearn":
        return _sklearn_estimators().get(name)
    if origin == "torch":
        return _only_class_named(name, [nn], {"torch"})
    packages = {_package_of(base) for base in eraser_class.__mro__}
    searched_packages = packages - {"sklearn"}
    modules = [
        module
        for module_name, module in list(sys.modules.items())
        if module_name.partition(".")[0] in searched_packages
    ]
    return _only_class_named(name, modules, packages)


def _only_class_named(name: str, modules: Iterable[object], packages: set[str]) -> type | None:
    """Return the one module or estimator class that `modules` hold under a name, or else None.

    A class counts only if it was defined in one of `packages`, and not merely imported there.
    """
    classes = set()
    for module in modules:
        member = getattr(module, "__dict__", {}).get(name)
        is_savable = isinstance(member, type) and issubclass(member, nn.Module | BaseEstimator)
        if is_savable and _package_of(member) in packages:
            classes.add(member)
    return classes.pop() if len(classes) == 1 else None


@cache
def _sklearn_estimators() -> dict[str, type]:
    """Return all of scikit-learn's estimator classes, by name."""
    return dict(all_estimators())


def _package_of(cls: Any) -> str:
    """Return the name of the top-level package in which a class was defined."""
    module_name: str = cls.__module__
    return module_name.partition(".")[0]


def _unsavable_error(path: str, type_name: str) -> InputError:
    """Return the error for a value of a type that cannot be saved."""
    return InputError(
        f"{path} holds a {type_name}, which cannot be saved without pickle. Keep fitted state in "
        "arrays, plain values and torch modules, or convert it in get_state and set_state."
    )
