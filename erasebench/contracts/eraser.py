"""The base class of erasers: methods that remove a concept from vectors."""

import inspect
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from erasebench.arrays import Array
from erasebench.contracts.affine import linear_layer
from erasebench.contracts.concept import Concept, Kind
from erasebench.contracts.input_checks import add_input_checks
from erasebench.contracts.input_record import PUBLIC_ATTRIBUTES, input_record, require_fitted
from erasebench.contracts.serialisation import pack_with_witness
from erasebench.errors import InputError
from erasebench.results.versioned import write_arrays

if TYPE_CHECKING:
    from torch import nn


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

    # What every eraser declares.

    name: ClassVar[str]
    #: The kinds of concept that the eraser takes: "categorical", "continuous", "vector".
    concept_kinds: ClassVar[Collection[str]]

    # What an eraser may declare about the input that it needs.

    #: True for an oracle: an eraser that must be told each row's concept when it erases, through
    #: `transform(X, *, concept)`.
    needs_concept: ClassVar[bool] = False
    #: A phrase for users on what an oracle does with a row of a class that `fit` never saw, such as
    #: "is left as it is". Such a row has the code −1. If the phrase is empty, the row is refused.
    new_class: ClassVar[str] = ""
    #: True if the eraser fits on task labels, which it then gets as `y`.
    needs_task: ClassVar[bool] = False
    #: If True, and the columns differ much in scale, `fit` and `transform` get each column divided
    #: by about its range, which is called evening the columns. An instance may turn this off, for
    #: columns that share one unit.
    evens_scales: bool = False
    #: True if each output column is the same input column, edited. If the columns were evened, the
    #: output then gets their units back.
    keeps_axes: ClassVar[bool] = False
    #: True if the eraser runs any other one, which its parameter `eraser` holds, and which it keeps
    #: as `eraser_` once fitted. A run or a loaded file gives it an unfitted `Eraser` there, in
    #: place of an entry. Its instances must declare the needs of that eraser too.
    wraps_eraser: ClassVar[bool] = False

    # What an eraser may declare for tables, warnings, checks and tuning.

    #: Increase the revision when the eraser's numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    citation: ClassVar[str] = ""
    #: The eraser's group, such as "linear". The HTML report can filter by it.
    method_family: ClassVar[str] = ""
    #: The eraser's name in tables, by concept kind, for kinds where it takes another form.
    shown_as: ClassVar[Mapping[str, str]] = {}
    #: True for a point of reference, which tables show but do not rank.
    is_control: ClassVar[bool] = False
    #: True if the eraser is made to keep a task that correlates with the concept. The warning about
    #: such a task then recommends this eraser.
    spares_task: ClassVar[bool] = False
    #: True if the fitted state holds training rows, in any form.
    stores_rows: ClassVar[bool] = False
    #: Cheap settings for `erasebench check`, such as {"epochs": 2}.
    check_parameters: ClassVar[Mapping[str, Any]] = {}
    #: What `erasebench tune` tries, by parameter: a list of choices, or a range `(low, high)` or
    #: `(low, high, "log")`. A range between integers gives integers.
    search_space: ClassVar[Mapping[str, Any]] = {}
    #: The parameter of `search_space` that trades erasing more for keeping more of the rest.
    tradeoff: ClassVar[str | None] = None

    # What the input checks set, just before a subclass's `fit` runs.

    n_features_in_: int
    concept_kind_: Kind
    #: The label of each code of a categorical concept.
    concept_classes_: tuple[Any, ...]
    #: The names of the columns. It is set only by a fit on a data frame.
    feature_names_in_: Array

    # With scikit-learn's metadata routing on, a pipeline passes `concept` without being asked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"concept": True}

    def __init_subclass__(cls, **options: Any) -> None:
        """Put the input checks around the subclass's `fit`, `transform` and `to_torch`."""
        add_input_checks(cls, base=Eraser)
        if "concept" in inspect.signature(cls.transform).parameters:
            # This is `__metadata_request__transform`, as Python would spell it within the class.
            setattr(cls, f"_{cls.__name__}__metadata_request__transform", {"concept": True})
        # scikit-learn wraps `transform` for `set_output`. Its wrapper must be the outermost, so
        # that it sees the caller's X.
        super().__init_subclass__(**options)

    # What every eraser writes.

    def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
        """Learn the erasure from the train rows, and return `self`."""
        raise NotImplementedError

    def transform(self, X: Array) -> Array:
        """Return the erased rows."""
        raise NotImplementedError

    # What an eraser may override.

    def get_state(self) -> Mapping[str, Any]:
        """Return the fitted state that `save` stores: by default, the attributes that end in `_`.

        Values may be arrays, tensors, plain values, lists, tuples, sets and dicts of them, torch
        modules, and scikit-learn estimators. `n_features_in_` and the other attributes that the
        input checks set are saved in any case.
        """
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and name not in PUBLIC_ATTRIBUTES
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restore what `get_state` gave, on a new instance with the same parameters."""
        for name, value in state.items():
            setattr(self, name, value)

    def to_torch(self) -> "nn.Module":
        """Return the fitted map as a frozen float32 module, through which gradients pass.

        The module takes any leading dimensions, and half precision. An affine eraser gets a
        `Linear` layer from this method, and any other must override it. An oracle's module also
        takes each row's index in `concept_classes_`, or −1 for a new class.
        """
        require_fitted(self)
        if self.needs_concept:
            raise InputError(
                f"{self.name} needs each row's concept, so it is no module of X alone."
            )
        return linear_layer(self)

    def low_rank_edit(self) -> tuple[Array, Array, Array] | None:
        """Return `(mean, read, write)` if `transform` gives `X - (X - mean) @ read @ write`.

        A saved file then holds these too, and `erasebench apply` starts several times as fast,
        since it imports no plugin. They are saved only if they give exactly the same output.
        """
        return None

    def caveats(self) -> list[str]:
        """Return sentences that users of the fitted eraser must know. `fit` and `ship` say them."""
        return []

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds that `fit` takes on one core, for the display of progress only."""
        return 0.1

    # What every eraser inherits.

    @property
    def input_scales(self) -> Array | None:
        """The number that each column is divided by before `fit` and `transform` get it.

        It is None unless the eraser declares `evens_scales`, and the columns were uneven. It is
        known only once `fit` has returned.
        """
        return input_record(self).scales

    def fit_transform(self, X: Any, y: Any = None, *, concept: Any = None) -> Any:
        """Fit on the rows, and return them erased."""
        self.fit(X, y, concept=concept)
        oracle_arguments = {"concept": concept} if self.needs_concept else {}
        return self.transform(X, **oracle_arguments)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for `erasebench.load` and `erasebench apply`, without pickle."""
        header, arrays = pack_with_witness(self)
        write_arrays(Path(path), header, arrays)

    def set_output(self, *, transform: str | None = None, keep_names: bool | None = None) -> Self:
        """Choose the type of the output, as in scikit-learn.

        With `keep_names`, the output's columns have the names of the input's.
        """
        if keep_names is not None:
            # It goes among scikit-learn's own settings, since `clone` copies those.
            settings: dict[str, Any] = getattr(self, "_sklearn_output_config", {})
            self._sklearn_output_config = settings | {"keep_names": keep_names}
        super().set_output(transform=transform)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names for the output's columns: "leace0", "leace1" and so on, or the input's.

        The number of columns is known only once `transform` has run.
        """
        record = input_record(self)
        if getattr(self, "_sklearn_output_config", {}).get("keep_names"):
            return record.kept_names(self.name, input_features)
        if record.output_shape is None:
            raise NotFittedError(f"{self.name} must transform some rows before it can name them.")
        return np.array([f"{self.name}{column}" for column in range(record.output_width)], object)


def holds_training_rows(eraser: Eraser) -> bool:
    """Return whether a fitted eraser stores training rows, itself or in an eraser within it."""
    # An eraser that runs a scikit-learn transformer finds this out only in its fit.
    if eraser.stores_rows or getattr(eraser, "stores_rows_", False):
        return True
    inner_erasers = [value for value in vars(eraser).values() if isinstance(value, Eraser)]
    return any(holds_training_rows(inner) for inner in inner_erasers)
