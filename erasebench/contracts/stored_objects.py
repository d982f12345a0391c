"""Store the objects that a fitted state may hold: tensors, torch modules and estimators.

An object is stored as the name of its class, and its attributes. That class must come from torch,
from scikit-learn, or from a package of the eraser that is imported already.
"""

import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators
from torch import nn

from erasebench.arrays import to_numpy
from erasebench.contracts.input_record import flatten_record, gather_record
from erasebench.errors import InputError

# Of the attributes that every torch module has, these are state. The others are for its hooks.
_MODULE_STATE = {"training", "_parameters", "_buffers", "_modules"}


def pack_object(value: Any, eraser_class: type, pack_part: Callable[[Any], Any]) -> Any:
    """Return an object as JSON data, or None if it is not of a class that can be stored."""
    if isinstance(value, torch.Tensor):
        return {
            "tensor": pack_part(to_numpy(value)),
            "dtype": str(value.dtype).removeprefix("torch."),
            "parameter": isinstance(value, nn.Parameter),
        }
    if isinstance(value, torch.device):  # The machine that loads the file may have no other.
        return "cpu"
    if isinstance(value, torch.Size):
        return pack_part(tuple(value))

    cls = type(value)
    package = _package_of(cls)
    origin = package if package in ("torch", "sklearn") else "own"
    if _find_class(origin, cls.__name__, eraser_class) is not cls:
        return None
    attributes = flatten_record(vars(value))  # The estimator may be another eraser.
    if isinstance(value, nn.Module):
        for hook_attribute in vars(nn.Module()).keys() - _MODULE_STATE:
            attributes.pop(hook_attribute, None)
    return {"object": cls.__name__, "from": origin, "state": pack_part(attributes)}


def unpack_object(
    packed: dict[str, Any], eraser_class: type, unpack_part: Callable[[Any], Any]
) -> Any:
    """Return the tensor, module or estimator that `pack_object` turned into this JSON data."""
    if "tensor" in packed:
        # Unlike `getattr`, this lookup cannot set off one of torch's late imports.
        dtype = torch.__dict__[packed["dtype"]]
        tensor = torch.from_numpy(unpack_part(packed["tensor"])).to(dtype)
        return nn.Parameter(tensor, requires_grad=False) if packed["parameter"] else tensor
    cls = _find_class(packed["from"], packed["object"], eraser_class)
    if cls is None:
        raise InputError(
            f"It needs the class {packed['object']}, which the eraser's package does not have."
        )
    return _rebuild_object(cls, unpack_part(packed["state"]))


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
