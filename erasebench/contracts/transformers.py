"""Make an eraser class from any scikit-learn transformer that is named by its import path."""

import inspect
from collections.abc import Callable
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


class TransformerEraser(Eraser):
    """The base class of erasers that only run a scikit-learn transformer.

    The transformer never sees the concept. One that needs `y` gets the task.
    """

    concept_kinds = KINDS
    #: The transformer's class.
    wrapped: ClassVar[Any]

    def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
        """Fit a new transformer that has this eraser's parameters."""
        self.transformer_ = self.wrapped(**self.get_params(deep=False)).fit(X, y)
        # A kernel method keeps rows to compare with, and a transformer does not declare that.
        attributes = vars(self.transformer_).values()
        self.stores_rows_ = any(_starts_with_row_of(X, value) for value in attributes)
        return self

    def transform(self, X: Array) -> Array:
        """Return the transformer's output as a dense array."""
        return to_numpy(self.transformer_.transform(X))

    @classmethod
    def validate(cls, values: dict[str, Any]) -> None:
        """Run scikit-learn's own check of the parameters now, instead of waiting for `fit`."""
        if not hasattr(cls.wrapped, "_parameter_constraints"):
            return
        try:
            cls.wrapped(**values)._validate_params()
        except (TypeError, ValueError) as error:
            raise InputError(f"{cls.name}: {error}") from None


@cache
def transformer_eraser(path: str) -> type[TransformerEraser]:
    """Return an eraser class for the transformer at a path such as "sklearn.decomposition.PCA"."""
    transformer = _import_transformer(path)
    first_paragraph = inspect.cleandoc(transformer.__doc__ or "").partition("\n\n")[0]
    members = {
        "__init__": _constructor_like(transformer),
        "__doc__": first_paragraph,
        "__module__": __name__,
        "name": path,
        "wrapped": transformer,
        "needs_task": _needs_target(transformer),
        # Loading imports the path that a file names, which is safe only within scikit-learn.
        "is_loadable": path.startswith("sklearn."),
    }
    return type(transformer.__name__, (TransformerEraser,), members)


def _constructor_like(transformer: type) -> Callable[..., None]:
    """Return an `__init__` that takes the transformer's parameters as keywords, and stores them."""
    defaults = parameters.defaults(transformer)

    def initialise(self: TransformerEraser, **values: object) -> None:
        """Store each parameter under its own name."""
        for name, value in (defaults | values).items():
            setattr(self, name, value)

    # scikit-learn and erasebench both read a class's parameters from this signature.
    arguments = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for name, default in defaults.items():
        arguments.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    initialise.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]
    return initialise


def _starts_with_row_of(X: Array, value: Any) -> bool:
    """Return whether a fitted attribute is a matrix whose first row is one of the rows of X."""
    if not (isinstance(value, np.ndarray) and value.shape[1:] == X.shape[1:] and len(value)):
        return False
    return bool((value[0] == X).all(axis=1).any())


def _import_transformer(path: str) -> type:
    """Import the class at a dotted path, and raise `InputError` unless it is a transformer."""
    module_name, _, class_name = path.rpartition(".")
    try:
        module = import_module(module_name)
    except PLUGIN_FAULTS as error:
        is_file_name = class_name == "py"
        fix = "--plugin takes a file" if is_file_name else "Check the spelling, or install it"
        raise InputError(
            f"{path!r} is no eraser, and {module_name} cannot be imported ({describe(error)}). "
            f"{fix}."
        ) from None
    transformer: type | None = getattr(module, class_name, None)
    if transformer is None:
        choices = [name for name, member in vars(module).items() if _is_transformer(member)]
        raise InputError(f"In {module_name}: {unknown_name('transformer', class_name, choices)}")
    if not _is_transformer(transformer) or issubclass(transformer, Eraser):
        raise InputError(
            f"{path} is no plain transformer. Name a class with fit(X) and transform(X) for new "
            "rows; offer an erasebench.Eraser through a plugin."
        )
    return transformer


def _is_transformer(member: object) -> bool:
    """Return whether a module's member is a class with `fit` and `transform`."""
    return isinstance(member, type) and hasattr(member, "fit") and hasattr(member, "transform")


def _needs_target(transformer: type) -> bool:
    """Return whether a transformer's `fit` needs `y`, as far as that can be told."""
    defaults = parameters.defaults(transformer)
    if "score_func" in defaults:  # A feature filter such as SelectKBest, whose tags leave it open.
        return True
    # Only an instance has tags.
    has_required_parameter = any(default is parameters.REQUIRED for default in defaults.values())
    if has_required_parameter or not issubclass(transformer, BaseEstimator):
        return False
    return bool(get_tags(transformer()).target_tags.required)
