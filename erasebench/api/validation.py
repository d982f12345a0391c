"""Check the arguments of the public functions against their annotations, as click checks flags."""

import functools
import inspect
import reprlib
from collections.abc import Callable
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, get_args, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from erasebench.errors import InputError, unknown_name
from erasebench.planning.argument_types import Names

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# Numbers with their allowed ranges, for the annotations of the public functions.
Count: TypeAlias = Annotated[int, Field(ge=1)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Positive: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# A data frame's columns may be named by numbers.
_CONFIG = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def validated(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function raise `InputError` for an unknown argument, or a value of the wrong type.

    An argument that is given as None gets its default. If the function ends in
    `**arguments: Unpack[SomeTypedDict]`, its signature shows each key of that as a parameter, for
    `help` and for completion in a notebook.
    """
    signature = _spelt_out_signature(function)
    call: Callable[..., Returned] = function  # This type lets it be called with a dictionary.

    @functools.wraps(function)
    def validate_and_call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        """Check each argument, and call the function with the checked values."""
        for name in kwargs:
            if name not in signature.parameters:
                raise InputError(unknown_name("argument", name, signature.parameters))
        values = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            if value is not None or parameter.default is parameter.empty:
                values[name] = _checked_value(parameter, value)
        return call(**values)

    validate_and_call.__signature__ = signature  # type: ignore[attr-defined]
    return validate_and_call


def _spelt_out_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return the function's signature, with a parameter for each key of its `**` argument."""
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.kind != parameter.VAR_KEYWORD:
            parameters.append(parameter)
            continue
        [typed_dict] = get_args(parameter.annotation)
        for name, annotation in get_type_hints(typed_dict, include_extras=True).items():
            default = _default_for(annotation)
            parameters.append(
                inspect.Parameter(
                    name, parameter.KEYWORD_ONLY, default=default, annotation=annotation
                )
            )
    return signature.replace(parameters=parameters)


def _default_for(annotation: object) -> object:
    """Return the value that means the same as leaving out an argument of this type."""
    if annotation == Names:
        return ()
    return False if annotation is bool else None


def _brief(value: object) -> str:
    """Return a short value as Python writes it, and name the type of a table or an array."""
    return f"a {type(value).__name__}" if getattr(value, "ndim", 0) else reprlib.repr(value)


def _checked_value(parameter: inspect.Parameter, value: object) -> Any:
    """Return the value in the parameter's type, such as an int for a NumPy integer, or raise."""
    try:
        return TypeAdapter(parameter.annotation, config=_CONFIG).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].replace("Input should", "it should", 1)
        raise InputError(f"{parameter.name} cannot be {_brief(value)}: {problem}.") from None
