"""Constructor arguments are the parameters, and their annotations say which values are valid."""

import inspect
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from erasebench.errors import InputError, unknown_name

REQUIRED = inspect.Parameter.empty
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def defaults(cls: type) -> dict[str, Any]:
    """Each parameter's default, or `REQUIRED`."""
    parameters = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in parameters if each.kind not in _VARIADIC}


def resolve(cls: type, given: Mapping[str, Any], leave: Collection[str] = ()) -> dict[str, Any]:
    """The value of every parameter but those to `leave`: `given`, checked, over the defaults."""
    owner = getattr(cls, "name", cls.__name__)
    values = {name: value for name, value in defaults(cls).items() if name not in leave}
    for name, value in given.items():
        if name not in values:
            raise InputError(f"{owner}: {unknown_name('parameter', name, values)}")
        value = _checked(cls, owner, name, value)
        values[name] = values[name] if _spells(cls, name, value, values[name]) else value
    for name, value in values.items():
        if value is REQUIRED:
            raise InputError(f"{owner} needs its parameter {name}. Give it as {owner}:{name}=...")
    return values


def _spells(cls: type, name: str, value: Any, default: Any) -> bool:
    """Whether 1 and 1.0 mean the same here. To scikit-learn they may be a count and a share."""
    if {type(value), type(default)} != {int, float} or value != default or hasattr(cls, "wrapped"):
        return False
    adapter = _adapter(cls, name)
    return adapter is None or type(adapter.validate_python(default)) is type(value)


def _checked(cls: type, owner: str, name: str, value: Any) -> Any:
    adapter = _adapter(cls, name)
    if adapter is None:
        return value
    plain = value.item() if isinstance(value, np.generic) else value
    try:
        # Strict, so that `true` is no count. YAML has no tuples, so a list may stand for one.
        return adapter.validate_python(plain, strict=not isinstance(plain, list))
    except ValidationError as error:
        rules = dict.fromkeys(each["msg"].removeprefix("Input should ") for each in error.errors())
        raise InputError(
            f"{owner}: {name}={value!r} is not valid; it should {' or '.join(rules)}."
        ) from None


@cache
def _adapter(cls: Any, name: str) -> TypeAdapter[Any] | None:
    """None if the annotation is absent or cannot be checked, which is no fault of the user."""
    try:
        hint = get_type_hints(cls.__init__, include_extras=True)[name]
        config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
        return TypeAdapter(hint, config=config)
    except (KeyError, NameError, TypeError, PydanticUserError):
        return None
