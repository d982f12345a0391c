"""`SavedEraser`: a fitted eraser, together with what `erasebench fit` saves beside it."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from erasebench.arrays import Array, to_numpy
from erasebench.contracts.input_record import (
    InputRecord,
    attach_record,
    input_record,
    require_fitted,
)
from erasebench.contracts.model_file import Header, Recipe
from erasebench.contracts.serialisation import pack_eraser, pack_with_witness, unpack_eraser
from erasebench.contracts.unit_length import with_unit_length
from erasebench.results.versioned import write_arrays

if TYPE_CHECKING:
    from torch import nn

    from erasebench.contracts.eraser import Eraser

_WRAPPER_ATTRIBUTES = ("eraser", "unit_length", "recipe", "audit_")


class StoredAudit(dict[str, Any]):
    """A dictionary whose keys are also its attributes, like scikit-learn's `Bunch`.

    That class is not used, since importing scikit-learn takes longer than a small `apply` does.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value

    def __dir__(self) -> Iterable[str]:
        return self.keys()


class SavedEraser:
    """A fitted eraser as it is saved and served. `erasebench.load` returns one.

    Use it like the eraser that it wraps. Whatever this class does not define, such as parameters,
    fitted attributes and declarations, is read from that eraser and set on it. `isinstance` accepts
    the wrapper as an instance of that eraser's class too, and scikit-learn's `clone` gives an
    unfitted eraser without the wrapper.

    Attributes:
        eraser: the plain eraser, whose output is not scaled.
        unit_length: True if each output row is scaled to length 1, as the input's rows were.
        recipe: how the rows of a file become the eraser's input, if `erasebench fit` made it.
        audit_: the measured leakage and more, with the keys of `audit --json`, if `erasebench fit`
            made the eraser.
    """

    def __init__(
        self,
        eraser: "Eraser",
        unit_length: bool = False,
        recipe: Recipe | None = None,
        audit: dict[str, Any] | None = None,
    ) -> None:
        self.eraser = eraser
        self.unit_length = unit_length
        self.recipe = recipe
        self.audit_ = None if audit is None else StoredAudit(audit)

    def __repr__(self) -> str:
        from erasebench.results.audit import format_headline_values  # Late, since it is slow.

        facts = [f"{getattr(self.eraser, 'n_features_in_', 'unknown')} dimensions"]
        if self.unit_length:
            facts.append("unit length")
        if self.audit_:
            facts += format_headline_values(self.audit_)
        return f"<SavedEraser {self.eraser.name}: {', '.join(facts)}>"

    # Erasing.

    def transform(self, X: Any, **labels: object) -> Any:
        """Return the erased rows. `labels` is `concept=...`, for erasers that need it."""
        Z = self.eraser.transform(X, **labels)
        if not self.unit_length:
            return Z
        return _in_container_like(Z, with_unit_length(to_numpy(Z)))

    def to_torch(self) -> "nn.Module":
        """Return a frozen module that gives what `transform` gives. See `Eraser.to_torch`."""
        from erasebench.contracts.modules import ThenUnitLength  # Late, since it loads torch.

        module = self.eraser.to_torch()
        return ThenUnitLength(module) if self.unit_length else module

    @property
    def input_record(self) -> InputRecord:
        """The record of the eraser's fit, which has its columns and its output's width."""
        return input_record(self.eraser)

    def recipe_or_default(self) -> Recipe:
        """Return the recipe, or else one that names only the columns of a fit on a data frame."""
        return self.recipe or Recipe(features=self.input_record.columns or [])

    # Saving and loading.

    def with_recipe(
        self, recipe: Recipe, audit: dict[str, Any], *, keeps_space: bool
    ) -> "SavedEraser":
        """Return a copy that knows the file which the eraser was fitted on, and its audit.

        If the file was a table, the copy takes data frames by the names of its columns, as if it
        had been fitted on one. `keeps_space` says whether the output is in the input's space.
        """
        is_table = not recipe.encoder and len(recipe.columns) == self.eraser.n_features_in_
        columns = recipe.columns if is_table else None
        eraser = copy.copy(self.eraser)
        attach_record(eraser, replace(self.input_record, columns=columns, keeps_space=keeps_space))
        return SavedEraser(eraser, self.unit_length, recipe, audit)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the eraser with its scaling, recipe and audit to a file, without pickle."""
        header, arrays = pack_with_witness(self.eraser, unit_length=self.unit_length)
        write_arrays(Path(path), self._add_recipe_and_audit(header), arrays)

    def to_arrays(self) -> tuple[Header, dict[str, Array]]:
        """Return the header and arrays for `from_arrays`. Unlike `save`, this tests no loading."""
        header, arrays = pack_eraser(self.eraser, unit_length=self.unit_length)
        return self._add_recipe_and_audit(header), arrays

    @classmethod
    def from_arrays(
        cls,
        eraser_class: type,
        header: Header,
        arrays: Mapping[str, Array],
        device: str = "cpu",
        wrapped_classes: Mapping[str, type] | None = None,
    ) -> Self:
        """Rebuild a saved eraser from its class, and from the header and arrays of its file.

        `wrapped_classes` has the class of each eraser that this one wraps, by its name.
        """
        eraser = unpack_eraser(eraser_class, header, arrays, wrapped_classes or {}, device)
        return cls(eraser, header.unit_length, header.recipe, header.audit)

    def _add_recipe_and_audit(self, header: Header) -> Header:
        """Return the plain eraser's header with the recipe and the audit added."""
        audit = None if self.audit_ is None else dict(self.audit_)
        return header.model_copy(update={"recipe": self.recipe, "audit": audit})

    # scikit-learn's methods that change an estimator. They must return the wrapper as `self`.

    def fit(self, X: Any, y: Any = None, *, concept: Any = None, **options: object) -> Self:
        """Fit the eraser anew, and drop the scaling, the recipe and the audit of the old fit."""
        self.eraser.fit(X, y, concept=concept, **options)
        self._forget_earlier_fit()
        return self

    def fit_transform(self, X: Any, y: Any = None, *, concept: Any = None) -> Any:
        """Fit the eraser anew, as `fit` does, and return the rows erased."""
        self.fit(X, y, concept=concept)
        labels = {"concept": concept} if self.eraser.needs_concept else {}
        return self.transform(X, **labels)

    def _forget_earlier_fit(self) -> None:
        """Drop everything but the eraser itself."""
        self.unit_length = False
        self.recipe = None
        self.audit_ = None

    def set_params(self, **params: object) -> Self:
        """Set the eraser's parameters."""
        self.eraser.set_params(**params)
        return self

    def set_output(self, *, transform: str | None = None, keep_names: bool | None = None) -> Self:
        """Choose the type of the output, and the names of its columns. See `Eraser.set_output`."""
        self.eraser.set_output(transform=transform, keep_names=keep_names)
        return self

    def set_fit_request(self, **requests: object) -> Self:
        """Say which metadata scikit-learn is to route to `fit`."""
        self.eraser.set_fit_request(**requests)
        return self

    def set_transform_request(self, **requests: object) -> Self:
        """Say which metadata scikit-learn is to route to `transform`."""
        self.eraser.set_transform_request(**requests)
        return self

    # Standing in for the eraser.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The eraser's class, which `isinstance` consults as well as the object's real type."""
        return type(self.eraser)

    def __getattr__(self, name: str) -> Any:
        # Python's protocols for copying, and a notebook's for display, must see the wrapper.
        is_protocol = name.startswith(("__", "_repr_")) and not name.startswith("__sklearn_")
        if is_protocol or name in _WRAPPER_ATTRIBUTES:
            raise AttributeError(name)
        return getattr(self.eraser, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in _WRAPPER_ATTRIBUTES:
            object.__setattr__(self, name, value)
        else:
            setattr(self.eraser, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.eraser, name)

    def __dir__(self) -> Iterable[str]:
        return {*dir(self.eraser), *dir(SavedEraser), *_WRAPPER_ATTRIBUTES}

    def __copy__(self) -> "SavedEraser":
        # The copy gets an eraser of its own, so that fitting it anew leaves this one as it is.
        return SavedEraser(copy.copy(self.eraser), self.unit_length, self.recipe, self.audit_)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # By default, `pickle` and `deepcopy` would be misled by `__class__`.
        return SavedEraser, (self.eraser, self.unit_length, self.recipe, self.audit_)


def as_saved(eraser: "Eraser | SavedEraser") -> SavedEraser:
    """Return a fitted eraser as `erasebench.load` would. A `SavedEraser` is returned as it is."""
    if isinstance(eraser, SavedEraser):
        return eraser
    require_fitted(eraser)
    return SavedEraser(eraser)


def _in_container_like(template: Any, values: Array) -> Any:
    """Return the values as a data frame like `template`, or as they are if it is no frame."""
    if isinstance(template, pd.DataFrame):
        return pd.DataFrame(values, index=template.index, columns=template.columns)
    if hasattr(template, "schema"):  # A data frame of polars, which is no dependency.
        return type(template)(values, schema=template.columns, orient="row")
    return values
