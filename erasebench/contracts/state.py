"""Fitted state as JSON and arrays. Nothing in it can name code to import or call."""

import math
import sys
from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators
from torch import nn

from erasebench.arrays import Array, to_numpy
from erasebench.errors import InputError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered": OrderedDict}
_MODULE_PARTS = ("training", "_parameters", "_buffers", "_modules")


class Packer:
    """Turns values into JSON data, and gathers their arrays in `arrays`."""

    def __init__(self, owner: type) -> None:
        self._owner = owner
        self.arrays: dict[str, Array] = {}

    def pack(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self.pack(np.asarray(value), where)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if isinstance(value, torch.Tensor):
            return {
                "tensor": self._array(to_numpy(value), where),
                "dtype": str(value.dtype).removeprefix("torch."),
                "parameter": isinstance(value, nn.Parameter),
            }
        if isinstance(value, torch.device):
            return "cpu"
        if type(value) is list:
            return [self.pack(each, where) for each in value]
        for name, kind in _COLLECTIONS.items():
            if type(value) is kind or (kind is tuple and isinstance(value, torch.Size)):
                return {name: self.pack([*value], where)}
        for name, kind in _MAPPINGS.items():
            if type(value) is kind:
                return {name: [self.pack([*pair], f"{where}.{pair[0]}") for pair in value.items()]}
        return self._object(value, where)

    def _array(self, array: Array, where: str) -> Any:
        if array.dtype.kind in "OU":
            items = self.pack(array.ravel().tolist(), where)
            return {"items": items, "dtype": array.dtype.kind, "shape": array.shape}
        if array.dtype.kind not in "biuf":
            raise _unsavable(where, str(array.dtype))
        key = str(len(self.arrays))
        self.arrays[key] = np.array(array, order="C")
        return {"array": key}

    def _object(self, value: Any, where: str) -> Any:
        cls = type(value)
        home = {"torch": "torch", "sklearn": "sklearn"}.get(_package(cls), "own")
        if _find_class(home, cls.__name__, self._owner) is not cls:
            raise _unsavable(where, cls.__name__)
        state = dict(vars(value))
        if isinstance(value, nn.Module):
            hooks = vars(nn.Module()).keys() - set(_MODULE_PARTS)
            state = {key: each for key, each in state.items() if key not in hooks}
        return {"object": cls.__name__, "from": home, "state": self.pack(state, where)}


def unpack(node: Any, arrays: Mapping[str, Array], owner: type) -> Any:
    def inner(each: Any) -> Any:
        return unpack(each, arrays, owner)

    match node:
        case list():
            return [inner(each) for each in node]
        case {"array": key}:
            return np.array(arrays[key])
        case {"scalar": array}:
            return inner(array)[()]
        case {"float": text}:
            return float(text)
        case {"items": items, "dtype": kind, "shape": shape}:
            array = np.fromiter(inner(items), object, len(items)).reshape(shape)
            return array.astype(str) if kind == "U" else array
        case {"tensor": array, "dtype": dtype, "parameter": is_parameter}:
            tensor = torch.from_numpy(inner(array)).to(vars(torch)[dtype])
            return nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor
        case {"object": name, "from": home, "state": state}:
            return _rebuilt(_find_class(home, name, owner), name, inner(state))
        case dict():
            [(kind, items)] = node.items()
            return (_COLLECTIONS | _MAPPINGS)[kind](inner(items))
    return node


def _rebuilt(cls: Any, name: str, state: dict[str, Any]) -> Any:
    if cls is None:
        raise InputError(f"It needs the class {name}, which the eraser's package does not have.")
    made = cls.__new__(cls)
    if isinstance(made, nn.Module):
        nn.Module.__init__(made)
        made.__setstate__(state)  # type: ignore[no-untyped-call]
    else:
        vars(made).update(state)
    return made


def _find_class(home: str, name: str, owner: type) -> type | None:
    """A layer of torch, an estimator of scikit-learn, or either sort from the eraser's package."""
    if home == "sklearn":
        return _estimators().get(name)
    packages = {"torch"} if home == "torch" else set(map(_package, owner.__mro__))
    modules = (
        [nn]
        if home == "torch"
        else [
            module
            for key, module in [*sys.modules.items()]
            if key.partition(".")[0] in packages - {"sklearn"}
        ]
    )
    found = {
        cls
        for module in modules
        if isinstance(cls := getattr(module, "__dict__", {}).get(name), type)
        if issubclass(cls, nn.Module | BaseEstimator) and _package(cls) in packages
    }
    return found.pop() if len(found) == 1 else None


@cache
def _estimators() -> dict[str, type]:
    return dict(all_estimators())


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _unsavable(where: str, kind: str) -> InputError:
    return InputError(
        f"{where} holds a {kind}, which cannot be saved without pickle. Keep fitted state in "
        "arrays, plain values and torch modules, or convert it in get_state and set_state."
    )
