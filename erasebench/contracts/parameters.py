"""A plugin's parameters: the arguments of its constructor, checked against their annotations."""

import inspect
from collections.abc import Collection, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from erasebench.errors import InputError, unknown_name

#: Stands for the default of a parameter that has none.
REQUIRED = inspect.Parameter.empty
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def defaults(cls: type) -> dict[str, Any]:
    """Return the default of each of the constructor's arguments, or `REQUIRED` if it has none."""
    return {
        parameter.name: parameter.default
        for parameter in inspect.signature(cls).parameters.values()
        if parameter.kind not in _VARIADIC
    }


def resolve(cls: type, given: Mapping[str, Any], leave: Collection[str] = ()) -> dict[str, Any]:
    """Return the value of every parameter: the one in `given` if there is one, or the default.

    `leave` names parameters to leave out of the result, such as those that the runner sets itself.
    They count as unknown if they are given. Raise `InputError` for an unknown name, for a value
    that breaks its annotation, and for a required parameter that is missing.
    """
    plugin_name = getattr(cls, "name", cls.__name__)
    values = {name: default for name, default in defaults(cls).items() if name not in leave}
    for name, value in given.items():
        if name not in values:
            raise InputError(f"{plugin_name}: {unknown_name('parameter', name, values)}")
        validated = _validate(cls, plugin_name, name, value)
        if not _is_default_respelt(cls, name, validated, default=values[name]):
            values[name] = validated
    for name, value in values.items():
        if value is REQUIRED:
            raise InputError(
                f"{plugin_name} needs its parameter {name}. Give it as {plugin_name}:{name}=..."
            )
    return values


def _is_default_respelt(cls: type, name: str, value: Any, default: Any) -> bool:
    """Return whether a value is only another spelling of the default, as 1 is of 1.0.

    The default is then used in its place. Parameters are hashed to find stored results, and 1 and
    1.0 would give different hashes.
    """
    if {type(value), type(default)} != {int, float} or value != default:
        return False
    if hasattr(cls, "wrapped"):
        # The class wraps a scikit-learn transformer, to which 1 may be a count and 1.0 a share.
        return False
    validator = _validator_for(cls, name)
    if validator is None:
        return True
    # An annotation such as `int | float` keeps the two apart, so they may mean different things.
    return type(validator.validate_python(default)) is type(value)


def _validate(cls: type, plugin_name: str, name: str, value: Any) -> Any:
    """Return a parameter's value in the type of its annotation, or raise `InputError`."""
    validator = _validator_for(cls, name)
    if validator is None:
        return value
    python_value = value.item() if isinstance(value, np.generic) else value
    try:
        # Strict, so that `true` is no count. YAML has no tuples, so a list is validated leniently,
        # to let it stand for one. Its items are then converted leniently too, as "2" to 2.
        return validator.validate_python(python_value, strict=not isinstance(python_value, list))
    except ValidationError as error:
        raise InputError(
            f"{plugin_name}: {name}={value!r} is not valid; {_describe_problems(error)}."
        ) from None


def _describe_problems(error: ValidationError) -> str:
    """Return pydantic's messages as the end of a sentence, such as "it should be a number"."""
    messages = dict.fromkeys(problem["msg"] for problem in error.errors())
    rules = []
    clauses = []
    for message in messages:
        if message.startswith("Input should "):
            rules.append(message.removeprefix("Input should "))
        elif message == "Field required":  # This is how pydantic reports a tuple that is too short.
            clauses.append("an item is missing")
        else:
            clauses.append(message[:1].lower() + message[1:].rstrip("."))
    if rules:  # A union of types gives one rule for each type.
        clauses.insert(0, f"it should {' or '.join(rules)}")
    return "; ".join(clauses)


@cache
def _validator_for(cls: Any, name: str) -> TypeAdapter[Any] | None:
    """Return a pydantic validator for the annotation of one of the constructor's arguments.

    Return None if the annotation is absent or cannot be checked, which is no fault of the user.
    """
    try:
        annotation = _evaluate_annotation(cls.__init__, name)
        config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
        return TypeAdapter(annotation, config=config)
    except (KeyError, NameError, TypeError, PydanticUserError):
        return None


def _evaluate_annotation(function: Any, name: str) -> Any:
    """Return the type of one of a function's arguments. Raise `KeyError` if it is not annotated.

    The other annotations are not evaluated, since one may name a class that is imported only for
    type checkers.
    """
    annotation = inspect.get_annotations(function)[name]
    holder = SimpleNamespace(__annotations__={name: annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(holder, namespace, include_extras=True)[name]
