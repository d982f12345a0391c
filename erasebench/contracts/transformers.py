"""Any scikit-learn transformer as an eraser, named by its import path."""

import inspect
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from erasebench.arrays import Array, to_numpy
from erasebench.contracts import parameters
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.eraser import Eraser
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, unknown_name


class Wrapper(Eraser):
    """The transformer never sees the concept. One that needs `y` gets the task."""

    concept_kinds = KINDS
    wrapped: ClassVar[Any]

    def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
        self.transformer_ = self.wrapped(**self.get_params(deep=False)).fit(X, y)
        # A kernel method keeps rows to compare with, and nobody has declared that for it.
        self.stores_rows_ = any(_has_row_of(X, value) for value in vars(self.transformer_).values())
        return self

    def transform(self, X: Array) -> Array:
        return to_numpy(self.transformer_.transform(X))

    @classmethod
    def validate(cls, values: dict[str, Any]) -> None:
        """scikit-learn's own check of parameters, which it would only make in `fit`."""
        try:
            if hasattr(cls.wrapped, "_parameter_constraints"):
                cls.wrapped(**values)._validate_params()
        except (TypeError, ValueError) as error:
            raise InputError(f"{cls.name}: {error}") from None


@cache
def transformer_eraser(path: str) -> type[Wrapper]:
    wrapped = _imported(path)
    defaults = parameters.defaults(wrapped)

    def initialise(self: Wrapper, **values: Any) -> None:
        self.__dict__.update(defaults | values)

    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
    ]
    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    initialise.__signature__ = inspect.Signature([first, *keywords])  # type: ignore[attr-defined]
    members = {
        "__init__": initialise,
        "__doc__": inspect.cleandoc(wrapped.__doc__ or "").partition("\n\n")[0],
        "__module__": __name__,
        "name": path,
        "wrapped": wrapped,
        "needs_task": _needs_target(wrapped),
        "is_loadable": path.startswith("sklearn."),
    }
    return type(wrapped.__name__, (Wrapper,), members)


def _has_row_of(X: Array, value: Any) -> bool:
    """Return whether a fitted attribute is a matrix that begins with one of the rows of X."""
    if not (isinstance(value, np.ndarray) and value.shape[1:] == X.shape[1:] and len(value)):
        return False
    return bool((value[0] == X).all(axis=1).any())


def _imported(path: str) -> type:
    module_name, _, name = path.rpartition(".")
    try:
        module = import_module(module_name)
    except PLUGIN_FAULTS as error:
        fix = "--plugin takes a file" if name == "py" else "Check the spelling, or install it"
        raise InputError(
            f"{path!r} is no eraser, and {module_name} cannot be imported ({describe(error)}). "
            f"{fix}."
        ) from None
    found = getattr(module, name, None)
    if found is None:
        names = [key for key, each in vars(module).items() if _is_transformer(each)]
        raise InputError(f"In {module_name}: {unknown_name('transformer', name, names)}")
    if not _is_transformer(found) or issubclass(found, Eraser):
        raise InputError(
            f"{path} is no plain transformer. Name a class with fit(X) and transform(X) for new "
            "rows; offer an erasebench.Eraser through a plugin."
        )
    return found  # type: ignore[no-any-return]


def _is_transformer(item: Any) -> bool:
    return isinstance(item, type) and hasattr(item, "fit") and hasattr(item, "transform")


def _needs_target(wrapped: type) -> bool:
    if "score_func" in parameters.defaults(wrapped):  # The filters' tags leave it open.
        return True
    if issubclass(wrapped, BaseEstimator) and parameters.REQUIRED not in [
        *parameters.defaults(wrapped).values()
    ]:
        return bool(get_tags(wrapped()).target_tags.required)
    return False
