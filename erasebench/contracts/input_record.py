"""The record of an eraser's input, which `fit` makes, and against which later input is checked.

An eraser is fitted exactly if it has such a record. Only this module knows where the record is kept
on the eraser, and under which keys it is saved.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Kind
from erasebench.errors import InputError

#: The attributes through which users and plugins read the record, in scikit-learn's manner.
PUBLIC_ATTRIBUTES = ("n_features_in_", "concept_kind_", "concept_classes_", "feature_names_in_")
_RECORD_ATTRIBUTE = "_input_record"


@dataclass(kw_only=True, eq=False)
class InputRecord:
    """What the input checks have learnt about one fit of an eraser."""

    n_features: int
    concept_kind: Kind
    concept_classes: tuple[Any, ...]
    #: The names of the features, if the input had names. Later data frames are matched by them.
    columns: list[str] | None = None
    #: The name of the data frame's column that held the concept, if one did.
    concept_column: str | None = None
    #: The number that each column is divided by, if the columns' ranges differ widely.
    scales: Array | None = None
    #: Whether the output is in the input's space, so that a model trained on the input can still
    #: read it. It is None if that was not tested.
    keeps_space: bool | None = None
    #: The shape of the latest output. It is None until `transform` has run.
    output_shape: tuple[int, ...] | None = None

    @property
    def output_width(self) -> int:
        """The number of the output's columns, which is known once `transform` has run."""
        if self.output_shape is None:
            raise _not_fitted("The eraser must transform some rows before its width is known.")
        return self.output_shape[1]

    def kept_names(self, eraser_name: str, input_names: Iterable[str] | None) -> Array:
        """Return the input's names for the output's columns, or raise if they would mislead.

        `input_names` replace the names of the fit, if a pipeline passes some. `eraser_name` is only
        for the error message.
        """
        names = self.columns if input_names is None else list(input_names)
        if names is None or self.keeps_space is None:
            reason = "was not fitted on a data frame"
        elif not self.keeps_space:
            reason = "gives a new space"
        else:
            return np.array([name for name in names if name != self.concept_column], object)
        raise InputError(f"{eraser_name} {reason}, so it keeps no names. Leave out keep_names.")

    def to_stored(self) -> dict[str, Any]:
        """Return the fields under the keys that a saved eraser's file has for them."""
        stored = {
            "_concept_column": self.concept_column,
            "_columns": self.columns,
            "_scales": self.scales,
            "_keeps_space": self.keeps_space,
            "n_features_in_": self.n_features,
            "concept_kind_": self.concept_kind,
            "concept_classes_": self.concept_classes,
        }
        if self.output_shape is not None:
            stored["_output_shape"] = self.output_shape
        return stored

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_stored` gave. The oldest files lack some of the keys."""
        return cls(
            n_features=stored["n_features_in_"],
            concept_kind=stored["concept_kind_"],
            concept_classes=stored["concept_classes_"],
            columns=stored.get("_columns"),
            concept_column=stored.get("_concept_column"),
            scales=stored.get("_scales"),
            keeps_space=stored.get("_keeps_space"),
            output_shape=stored.get("_output_shape"),
        )


def input_record(eraser: Any) -> InputRecord:
    """Return the record of an eraser's fit, or raise `NotFittedError`."""
    record: InputRecord | None = getattr(eraser, _RECORD_ATTRIBUTE, None)
    if record is None:
        raise _not_fitted(f"{eraser.name} is not fitted. Call fit(X, concept=...) first.")
    return record


def require_fitted(eraser: Any) -> None:
    """Raise `NotFittedError` unless the eraser is fitted."""
    input_record(eraser)


def attach_record(eraser: Any, record: InputRecord, frame_columns: list[str] | None = None) -> None:
    """Give an eraser a record in place of any earlier one, and set the `PUBLIC_ATTRIBUTES`.

    `frame_columns` become `feature_names_in_`. The default is the record's columns, and then the
    concept's column if there was one.
    """
    remove_record(eraser)
    setattr(eraser, _RECORD_ATTRIBUTE, record)
    eraser.n_features_in_ = record.n_features
    eraser.concept_kind_ = record.concept_kind
    eraser.concept_classes_ = record.concept_classes
    if frame_columns is None and record.columns:
        frame_columns = list(record.columns)
        if record.concept_column:
            frame_columns.append(record.concept_column)
    if frame_columns:
        eraser.feature_names_in_ = np.array(frame_columns, object)


def remove_record(eraser: Any) -> None:
    """Delete an eraser's record and the `PUBLIC_ATTRIBUTES`, so that it counts as not fitted."""
    for name in (_RECORD_ATTRIBUTE, *PUBLIC_ATTRIBUTES):
        eraser.__dict__.pop(name, None)


def flatten_record(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object's attributes with any record replaced by its stored keys and values."""
    flat = {}
    for name, value in attributes.items():
        if isinstance(value, InputRecord):
            flat.update(value.to_stored())
        else:
            flat[name] = value
    return flat


def gather_record(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `flatten_record`. The attributes of anything but a fitted eraser stay as they are."""
    if not {"n_features_in_", "concept_kind_", "concept_classes_"} <= attributes.keys():
        return dict(attributes)
    record = InputRecord.from_stored(attributes)
    private_keys = record.to_stored().keys() - set(PUBLIC_ATTRIBUTES)
    gathered = {name: value for name, value in attributes.items() if name not in private_keys}
    gathered[_RECORD_ATTRIBUTE] = record
    return gathered


def _not_fitted(message: str) -> Exception:
    """Return scikit-learn's error for an estimator that is used too early."""
    from sklearn.exceptions import NotFittedError  # Late, since scikit-learn is slow to import.

    error: Exception = NotFittedError(message)
    return error
