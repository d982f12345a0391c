"""The eraser contract."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts import parameters
from erasebench.contracts.affine import is_same_space, linear_layer
from erasebench.contracts.concept import Concept, Kind, as_concept, with_classes
from erasebench.contracts.frames import column_names, in_fitted_order, parted
from erasebench.contracts.model_file import save_eraser
from erasebench.contracts.scales import column_scales, divided, evened
from erasebench.contracts.training_rows import require_length, training_rows, wild_rows_settled
from erasebench.contracts.unit_length import with_unit_length
from erasebench.errors import InputError

if TYPE_CHECKING:
    from torch import nn

Method = Callable[..., Any]
_TRIED_ROWS = 500


class Eraser(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that removes a concept from vectors.

    Set `name` and `concept_kinds`, store the constructor's arguments unchanged, and write
    `fit(X, y=None, *, concept)` and `transform(X)`. Both receive a finite 2-D float array, and
    `concept` arrives as a `Concept` with no missing label, whatever the caller passed. A row with
    a wild value, such as 9999 among small numbers, is left out of `fit`.

    `transform` returns one row per input row, of any width, and a row's output must not depend on
    the rest of its batch. `y` is always the task, never the concept.

    In a benchmark the runner sets the parameters `random_state` and `device`, if there are such.
    """

    name: ClassVar[str]
    #: Raise it when its numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    concept_kinds: ClassVar[Collection[str]]
    citation: ClassVar[str] = ""
    #: Such as "linear". The HTML report can filter by it.
    method_family: ClassVar[str] = ""
    #: An oracle: it has `transform(X, *, concept)`.
    needs_concept: ClassVar[bool] = False
    #: What an oracle does with a row of a class that `fit` never saw, as in "is left as it is".
    #: Such a row has the code −1. If this is empty, it is refused.
    new_class: ClassVar[str] = ""
    #: It is made to keep a task that goes with the concept. Warnings name it.
    spares_task: ClassVar[bool] = False
    #: It fits on task labels, which it gets as `y`.
    needs_task: ClassVar[bool] = False
    #: A point of reference: shown in tables, but no competitor.
    is_control: ClassVar[bool] = False
    #: If columns differ much in scale, `fit` and `transform` get them evened.
    evens_scales: bool = False
    #: Each column of its output is that of the input, edited, and so gets its unit back.
    keeps_axes: ClassVar[bool] = False
    #: Its fitted state holds training rows, in any form.
    stores_rows: ClassVar[bool] = False
    #: What tables call it, for concept kinds where it takes another form.
    shown_as: ClassVar[Mapping[str, str]] = {}
    #: Cheap settings for `erasebench check`, such as {"epochs": 2}.
    check_parameters: ClassVar[Mapping[str, Any]] = {}
    #: What `erasebench tune` tries, by parameter: a list of choices, or a range `(low, high)` or
    #: `(low, high, "log")`. A range between integers gives integers.
    search_space: ClassVar[Mapping[str, Any]] = {}
    #: The parameter of `search_space` that trades erasure for retention.
    tradeoff: ClassVar[str | None] = None

    n_features_in_: int
    concept_kind_: Kind
    concept_classes_: tuple[Any, ...]
    _columns: list[str] | None
    feature_names_in_: Array
    _output_shape: tuple[int, ...]
    _concept_column: str | None = None
    _scales: Array | None = None
    #: None if it was not tried.
    _keeps_space: bool | None = None
    #: The output is scaled to length 1. The runner sets it, for a user's vectors of that length.
    _unit_length: bool = False
    # This class sets them, and saves them whatever `get_state` returns.
    _BOOKKEEPING = (
        "n_features_in_",
        "concept_kind_",
        "concept_classes_",
        "_columns",
        "_output_shape",
        "_concept_column",
        "_scales",
        "_keeps_space",
        "_unit_length",
    )

    # With scikit-learn's metadata routing on, a pipeline passes `concept` without being asked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"concept": True}

    def __init_subclass__(cls, **options: Any) -> None:
        for method, guard in (("fit", _guard_fit), ("transform", _guard_transform)):
            # Inherited methods are guarded already, unless a mixin supplies them.
            definer = _definer(cls, method)
            if definer is cls or not issubclass(definer, Eraser):
                setattr(cls, method, guard(cls, getattr(cls, method)))
        if "to_torch" in vars(cls):
            cls.to_torch = _guard_to_torch(cls, cls.to_torch)  # type: ignore[method-assign]
        if "concept" in inspect.signature(cls.transform).parameters:
            setattr(cls, f"_{cls.__name__}__metadata_request__transform", {"concept": True})
        super().__init_subclass__(**options)  # Last, so that `set_output` sees the caller's X.

    def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
        """Learn the erasure from training rows, and return `self`."""
        raise NotImplementedError

    def transform(self, X: Array) -> Array:
        """Return the erased rows."""
        raise NotImplementedError

    def fit_transform(self, X: Any, y: Any = None, *, concept: Any = None) -> Any:
        self.fit(X, y, concept=concept)
        return self.transform(X, **({"concept": concept} if self.needs_concept else {}))

    def set_output(self, *, transform: str | None = None, keep_names: bool | None = None) -> Self:
        """As in scikit-learn. With `keep_names`, the output's columns have the input's names."""
        if keep_names is not None:  # `clone` copies this dictionary.
            self.__dict__.setdefault("_sklearn_output_config", {})["keep_names"] = keep_names
        super().set_output(transform=transform)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names for the output's columns. Their number is known once `transform` has run."""
        if getattr(self, "_sklearn_output_config", {}).get("keep_names"):
            require_fitted(self)
            names = self._columns if input_features is None else [*input_features]
            if names is None or not self._keeps_space:
                why = (
                    "was not fitted on a data frame"
                    if self._keeps_space is None or names is None
                    else "gives a new space"
                )
                raise InputError(f"{self.name} {why}, so it keeps no names. Leave out keep_names.")
            return np.array([each for each in names if each != self._concept_column], object)
        if not hasattr(self, "_output_shape"):
            raise NotFittedError(f"{self.name} must transform some rows before it can name them.")
        return np.array([f"{self.name}{each}" for each in range(self._output_shape[1])], object)

    def get_state(self) -> Mapping[str, Any]:
        """What `save` stores: by default, the attributes that end in `_`.

        Values may be arrays, tensors, plain values, lists, tuples, sets and dicts of them, torch
        modules, and scikit-learn estimators.
        """
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_")
            and name not in (*self._BOOKKEEPING, "audit_", "feature_names_in_")
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restore what `get_state` gave, on a new instance with the same parameters."""
        for name, value in state.items():
            setattr(self, name, value)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for `erasebench.load` and `erasebench apply`, without pickle."""
        require_fitted(self)
        save_eraser(self, Path(path))

    def to_torch(self) -> "nn.Module":
        """The fitted map as a frozen float32 module, through which gradients pass.

        It takes any leading dimensions, and half precision.
        An affine eraser gives a `Linear` layer by itself. Others override this. An oracle's
        module also takes each row's place in `concept_classes_`, or −1 for a new class.
        """
        require_fitted(self)
        if self.needs_concept:
            raise InputError(
                f"{self.name} needs each row's concept, so it is no module of X alone."
            )
        return _with_lengths(self, linear_layer(self))

    @property
    def _restores(self) -> bool:
        return self._scales is not None and self.keeps_axes

    def expected_seconds(self, rows: int, width: int) -> float:
        """A rough guess at the time of `fit` on one core. It only feeds the time estimate."""
        return 0.1


def require_fitted(eraser: Eraser) -> None:
    if not hasattr(eraser, "n_features_in_"):
        raise NotFittedError(f"{eraser.name} is not fitted. Call fit(X, concept=...) first.")


def holds_training_rows(eraser: Eraser) -> bool:
    """Return whether a fitted eraser stores training rows, itself or in an eraser within it."""
    inner = (value for value in vars(eraser).values() if isinstance(value, Eraser))
    was_found = getattr(eraser, "stores_rows_", False)
    return bool(eraser.stores_rows or was_found or any(map(holds_training_rows, inner)))


def _definer(cls: type, method: str) -> type:
    return next(base for base in cls.__mro__ if method in vars(base))


def _guard_fit(owner: type, fit: Method) -> Method:
    @functools.wraps(fit)
    def guarded(self: Any, X: Any, y: Any = None, *, concept: Any = None, **extra: Any) -> Any:
        if _definer(type(self), "fit") is not owner:  # Through super(): checked already.
            return fit(self, X, y, concept=concept, **extra)
        for name in parameters.defaults(type(self)):
            if not hasattr(self, name):
                raise InputError(f"__init__ must store its argument {name} as self.{name}.")
        parameters.resolve(type(self), self.get_params(deep=False))
        if "_recipe" in vars(self):  # It was loaded, and these describe that earlier fit.
            vars(self).update(_recipe=None, audit_=None)
        vars(self).pop("feature_names_in_", None)
        vars(self).pop("_unit_length", None)
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, object)
        X, concept, self._concept_column = parted(X, concept, self.name)
        self._columns, self._scales, self._keeps_space = column_names(X), None, None
        X, y, concept = training_rows(self, X, y, concept)
        scales = column_scales(X) if self.evens_scales else None
        # Set first, since `fit` may call `transform`.
        self.n_features_in_ = X.shape[1]
        self.concept_kind_, self.concept_classes_ = concept.kind, concept.classes
        try:
            with wild_rows_settled():  # For any eraser that this one fits in turn.
                fit(self, divided(X, scales), y, concept=concept, **extra)
            self._scales = scales
            if self._columns:
                _try_out(self, X, concept)
        except BaseException:
            del self.n_features_in_
            raise
        return self

    return guarded


def _guard_transform(owner: type, transform: Method) -> Method:
    @functools.wraps(transform)
    def guarded(self: Any, X: Any, **labels: Any) -> Any:
        if _definer(type(self), "transform") is not owner:
            return transform(self, X, **labels)
        require_fitted(self)
        if self.needs_concept and isinstance(
            given := labels.get("concept", self._concept_column), str
        ):
            labels["concept"] = parted(X, given, self.name)[1]
        X = as_matrix(in_fitted_order(X, self._columns, self._concept_column))
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} columns, but {self.name} was fitted on {self.n_features_in_}."
            )
        if "concept" in labels:
            concept = as_concept(labels["concept"], self.concept_kind_)
            require_length(concept, "the concept", X)
            if not concept.known.all():
                raise InputError(f"{self.name} needs the concept of every row; some are missing.")
            classes, takes_new = self.concept_classes_, bool(self.new_class)
            labels["concept"] = with_classes(concept, classes, takes_new=takes_new)
        X = divided(X, self._scales)
        # Many libraries refuse an empty batch, so one row stands in to give the width.
        stands_in = not (len(X) or labels)
        Z = transform(self, np.ones_like(X, shape=(1, X.shape[1])) if stands_in else X, **labels)
        Z = Z[:0] if stands_in else Z
        self._output_shape = np.shape(Z)
        if self._restores:
            Z = divided(to_numpy(Z), 1 / self._scales)
        return with_unit_length(to_numpy(Z)) if self._unit_length else Z

    return guarded


def _guard_to_torch(owner: type, to_torch: Method) -> Method:
    @functools.wraps(to_torch)
    def guarded(self: Any) -> Any:
        if _definer(type(self), "to_torch") is not owner:
            return to_torch(self)
        from erasebench.contracts.modules import Oracle, rowwise  # Late, since it loads torch.

        require_fitted(self)
        wrap = Oracle if self.needs_concept else rowwise
        return _with_lengths(
            self, wrap(to_torch(self), self._scales, restores_units=self._restores)
        )

    return guarded


def _with_lengths(eraser: Eraser, module: "nn.Module") -> "nn.Module":
    """Return the module, followed by a scaling to length 1 if the eraser ends in one."""
    from erasebench.contracts.modules import ThenUnitLength  # Late, since it loads torch.

    return ThenUnitLength(module) if eraser._unit_length else module


def _try_out(eraser: Eraser, X: Array, concept: Concept) -> None:
    """See on some training rows whether the output is in the input's space."""
    rows = np.arange(0, len(X), max(len(X) // _TRIED_ROWS, 1))
    labels = {"concept": concept[rows]} if eraser.needs_concept else {}
    # Without scikit-learn's wrapper, which would ask for the names that this decides.
    transform = inspect.unwrap(
        type(eraser).transform, stop=lambda each: each.__code__.co_name == "guarded"
    )
    Z = as_matrix(transform(eraser, X[rows], **labels))
    eraser._keeps_space = is_same_space(*evened(X[rows], Z, eraser._scales))
