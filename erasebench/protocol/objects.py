"""Tell apart parameters that are Python objects, such as two lambdas, by all that they hold."""

import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

from erasebench.arrays import to_numpy
from erasebench.protocol.fingerprints import fingerprint, plain
from erasebench.protocol.sources import source_key

_LIBRARIES = (sysconfig.get_path("stdlib"), "site-packages", "dist-packages")


def recorded(value: Any, *, is_brief: bool = False) -> Any:
    """As JSON data. An object becomes its name and a hash, such as `<lambda> #3f2a81c07d`."""
    if is_brief and hasattr(value, "ndim") and value.ndim:  # Its numbers would swamp a label.
        return f"array #{fingerprint(recorded(value))[:10]}"
    return plain(value, lambda each: f"{plain(each)} #{fingerprint(_content(each, ()))[:10]}")


def _content(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return within.index(id(value))
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return plain(to_numpy(value))
    if isinstance(value, ModuleType | type):
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if _is_library(module):
            return repr(value)
        stand_in = type("Module", (), {"__module__": value.__name__}) if value is module else value
        return source_key(stand_in)  # type: ignore[arg-type]
    if isinstance(value, CodeType):
        held: Any = [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    elif isinstance(value, FunctionType):
        held = _function(value)
    else:
        try:  # What pickle would keep, though nothing is pickled.
            reduced = value.__reduce_ex__(4)
        except Exception:
            return getattr(value, "__qualname__", uuid.uuid4().hex)  # Unseen, so never reused.
        held = [[*each] if isinstance(each, Iterator) else each for each in reduced]
    return plain(held, lambda each: _content(each, (*within, id(value))))


def _function(function: FunctionType) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    if _is_library(sys.modules.get(function.__module__)):
        # A closure may hold the user's own values.
        return [function.__module__, function.__qualname__, "<locals>" in repr(function) and cells]
    code = function.__code__
    constants = tuple(None if each == function.__doc__ else each for each in code.co_consts)
    read = _globals(code, function.__globals__)
    defaults = function.__defaults__, function.__kwdefaults__
    return [code.replace(co_consts=constants), defaults, cells, read]


def _globals(code: CodeType, names: Mapping[str, Any]) -> list[Any]:
    inner = [_globals(each, names) for each in code.co_consts if isinstance(each, CodeType)]
    read = [names.get(name) for name in code.co_names]
    own = [vars(each) for each in read if isinstance(each, ModuleType) and not _is_library(each)]
    return [read, inner, [each.get(name) for each in own for name in code.co_names]]


def _is_library(module: ModuleType | None) -> bool:
    """Their versions are recorded, and their code is not followed."""
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return file is None or any(each in file for each in _LIBRARIES)
