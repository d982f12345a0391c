"""Check and convert what a caller passes to an eraser, before the eraser's own methods get it.

A plugin's author writes plain `fit` and `transform`, and users call them directly with any sort of
array, data frame or labels. So `add_input_checks` wraps the author's methods when their class is
defined. The wrappers only call `fit_with_checks`, `transform_with_checks` and `adapt_module`.

The *record* is an `InputRecord`: what the input of the fit was like. To *even* columns is to divide
each by about its range. An *oracle* is an eraser whose `transform` also takes the concept.

`Eraser` imports this module, which is why erasers are annotated as `Any` here.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts import parameters
from erasebench.contracts.affine import is_same_space
from erasebench.contracts.concept import Concept, as_concept, with_classes
from erasebench.contracts.frames import column_names, in_fitted_order, split_off_concept
from erasebench.contracts.input_record import (
    InputRecord,
    attach_record,
    input_record,
    remove_record,
    require_fitted,
)
from erasebench.contracts.scales import column_scales, divide_by_scales, even_columns
from erasebench.contracts.training_rows import require_length, skip_wild_value_check, training_rows
from erasebench.errors import InputError

if TYPE_CHECKING:
    from torch import nn

#: A method as its author wrote it, whose first argument is the eraser.
Method = Callable[..., Any]
# About this many train rows are transformed to see whether the output is in the input's space.
_SPACE_TEST_ROWS = 500


def fit_with_checks(
    eraser: Any, fit: Method, X: Any, y: Any, labels: Any, options: dict[str, Any]
) -> None:
    """Check the parameters and the input, record what the input was like, and call `fit`.

    `labels` is what the caller passed as `concept`: labels, or the name of a column of X. `options`
    are any further keywords for `fit`. If the input is refused, an earlier fit stays as it was. If
    `fit` itself fails, the eraser is left unfitted.
    """
    _check_parameters(eraser)
    frame_columns = column_names(X)
    concept_column = labels if isinstance(labels, str) else None
    X, labels = split_off_concept(X, labels, eraser.name)
    columns = column_names(X)
    X, y, concept = training_rows(eraser, X, y, labels)
    scales = column_scales(X) if eraser.evens_scales else None

    # `fit` may call `transform`, so the record must be there already. It gets the scales only
    # afterwards, since the rows that `fit` passes on are evened already.
    record = InputRecord(
        n_features=X.shape[1],
        concept_kind=concept.kind,
        concept_classes=concept.classes,
        columns=columns,
        concept_column=concept_column,
    )
    attach_record(eraser, record, frame_columns)
    try:
        with skip_wild_value_check():  # For any eraser that this one fits in turn.
            fit(eraser, divide_by_scales(X, scales), y, concept=concept, **options)
        record.scales = scales
        if columns:  # The output may keep these names only if it keeps the input's space.
            record.keeps_space = _keeps_space(eraser, X, concept, scales)
    except BaseException:
        remove_record(eraser)
        raise


def transform_with_checks(eraser: Any, transform: Method, X: Any, options: dict[str, Any]) -> Any:
    """Check the input against the record of the fit, even it as in the fit, and call `transform`.

    `options` are the caller's keywords, which for an oracle include `concept`.
    """
    record = input_record(eraser)
    if eraser.needs_concept:
        labels = options.get("concept", record.concept_column)
        if isinstance(labels, str):
            _, options["concept"] = split_off_concept(X, labels, eraser.name)
    X = as_matrix(in_fitted_order(X, record.columns, record.concept_column))
    if X.shape[1] != record.n_features:
        raise InputError(
            f"X has {X.shape[1]} columns, but {eraser.name} was fitted on {record.n_features}."
        )
    if "concept" in options:
        options["concept"] = _concept_as_fitted(eraser, record, options["concept"], X)

    X = divide_by_scales(X, record.scales)
    if len(X) or options:
        Z = transform(eraser, X, **options)
    else:
        # Many libraries refuse an empty batch, so one row stands in to give the width.
        Z = transform(eraser, np.ones_like(X, shape=(1, X.shape[1])))[:0]
    record.output_shape = np.shape(Z)
    if record.scales is not None and eraser.keeps_axes:
        return divide_by_scales(to_numpy(Z), 1 / record.scales)
    return Z


def adapt_module(eraser: Any, module: "nn.Module") -> "nn.Module":
    """Wrap the module of an eraser's own `to_torch`, so that it evens columns like `transform`."""
    from erasebench.contracts.modules import Oracle, rowwise  # Late, since it loads torch.

    scales = input_record(eraser).scales
    if eraser.needs_concept:
        return Oracle(module, scales, restores_units=eraser.keeps_axes)
    return rowwise(module, scales, restores_units=eraser.keeps_axes)


def add_input_checks(cls: Any, base: type) -> None:
    """Wrap those methods of a new subclass of `base` that have no input checks yet."""
    if _lacks_checks(cls, "fit", base):
        cls.fit = _wrap_fit(cls, cls.fit)
    if _lacks_checks(cls, "transform", base):
        cls.transform = _wrap_transform(cls, cls.transform)
        # scikit-learn will wrap `transform` once more, for `set_output`. Keep it as it is now too.
        cls._transform_without_set_output = cls.transform
    if "to_torch" in cls.__dict__:
        cls.to_torch = _wrap_to_torch(cls, cls.to_torch)


def _lacks_checks(cls: type, method: str, base: type) -> bool:
    """Return whether a new class defines a method itself, or gets it from a plain mixin."""
    definer = _defining_class(cls, method)
    return definer is cls or not issubclass(definer, base)


def _defining_class(cls: type, method: str) -> type:
    """Return the class whose version of a method the instances of `cls` use.

    The wrappers use this to tell whether they were called directly. A wrapper of any other class
    was reached through `super()`, and must check nothing: the subclass's wrapper has checked the
    input already, and the subclass may pass on vectors of another width.
    """
    for base in cls.__mro__:
        if method in base.__dict__:
            return base
    raise AttributeError(method)


def _wrap_fit(cls: type, fit: Method) -> Method:
    """Return the `fit` of `cls` with the input checks around it."""

    @functools.wraps(fit)
    def checked_fit(self: Any, X: Any, y: Any = None, *, concept: Any = None, **extra: Any) -> Any:
        """Fit with the checks, unless a subclass called this through `super()`."""
        if _defining_class(type(self), "fit") is not cls:
            return fit(self, X, y, concept=concept, **extra)
        fit_with_checks(self, fit, X, y, concept, extra)
        return self

    return checked_fit


def _wrap_transform(cls: type, transform: Method) -> Method:
    """Return the `transform` of `cls` with the input checks around it."""

    @functools.wraps(transform)
    def checked_transform(self: Any, X: Any, **options: Any) -> Any:
        """Transform with the checks, unless a subclass called this through `super()`."""
        if _defining_class(type(self), "transform") is not cls:
            return transform(self, X, **options)
        return transform_with_checks(self, transform, X, options)

    return checked_transform


def _wrap_to_torch(cls: type, to_torch: Method) -> Method:
    """Return the `to_torch` of `cls`, with its module adapted to the input that users give."""

    @functools.wraps(to_torch)
    def checked_to_torch(self: Any) -> Any:
        """Return the adapted module, unless a subclass called this through `super()`."""
        if _defining_class(type(self), "to_torch") is not cls:
            return to_torch(self)
        require_fitted(self)
        return adapt_module(self, to_torch(self))

    return checked_to_torch


def _check_parameters(eraser: Any) -> None:
    """Raise `InputError` unless the eraser stores each parameter, and its value is valid."""
    for name in parameters.defaults(type(eraser)):
        if not hasattr(eraser, name):
            raise InputError(f"__init__ must store its argument {name} as self.{name}.")
    parameters.resolve(type(eraser), eraser.get_params(deep=False))


def _concept_as_fitted(eraser: Any, record: InputRecord, labels: Any, X: Array) -> Concept:
    """Return an oracle's labels for the rows X, with the class codes of its fit."""
    concept = as_concept(labels, record.concept_kind)
    require_length(concept, "the concept", X)
    if not concept.known.all():
        raise InputError(f"{eraser.name} needs the concept of every row; some are missing.")
    return with_classes(concept, record.concept_classes, takes_new=bool(eraser.new_class))


def _keeps_space(eraser: Any, X: Array, concept: Concept, scales: Array | None) -> bool:
    """Erase some train rows, and return whether the output is in the input's space."""
    rows = np.arange(0, len(X), max(len(X) // _SPACE_TEST_ROWS, 1))
    oracle_arguments = {"concept": concept[rows]} if eraser.needs_concept else {}
    # `set_output` would ask for the output's names, which depend on the answer.
    Z = as_matrix(eraser._transform_without_set_output(X[rows], **oracle_arguments))
    return is_same_space(*even_columns(X[rows], Z, scales))
