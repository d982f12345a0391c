"""Read a data frame as an eraser's input: the names of its columns, and a concept among them."""

from typing import Any

from erasebench.errors import InputError, unknown_name

_MOST_LISTED_COLUMNS = 5


def column_names(X: Any) -> list[str] | None:
    """Return the names of a data frame's columns, or None if X has none or one is not text."""
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return names
    return None


def split_off_concept(X: Any, concept: Any, eraser_name: str) -> tuple[Any, Any]:
    """Return the features and the labels, given the `X` and `concept` that a caller passed.

    If `concept` is the name of a column of X, that column becomes the labels, and is left out of
    the features. Raise `InputError` if `concept` is None, or names no column.
    """
    if concept is None:
        raise InputError(
            f"{eraser_name} needs the labels to erase: fit(X, concept=labels), or with a data "
            "frame fit(frame, concept='column'). y is the task, and is never erased. In a "
            "Pipeline, give them to its step: pipeline.fit(X, y, STEP__concept=labels)."
        )
    if not isinstance(concept, str):
        return X, concept
    names = column_names(X)
    if names is None:
        raise InputError(
            f"concept={concept!r} names a column, but X has no named columns. Give a data frame, "
            "or a label for each row. In a Pipeline, call set_output(transform='pandas')."
        )
    if concept not in names:
        raise InputError(unknown_name("column", concept, names))
    feature_names = [name for name in names if name != concept]
    return X[feature_names], X[concept]


def in_fitted_order(X: Any, fitted_columns: list[str] | None, concept_column: str | None) -> Any:
    """Return a data frame's columns in the order of the fit, and without the concept's column.

    X is returned as it is unless both it and the fit have named columns. Raise `InputError` if the
    two have different columns.
    """
    if fitted_columns is None:
        return X
    names = column_names(X)
    if names is None or names == fitted_columns:
        return X
    feature_names = [name for name in names if name != concept_column]
    if sorted(feature_names) != sorted(fitted_columns):
        unmatched = sorted(set(feature_names) ^ set(fitted_columns))[:_MOST_LISTED_COLUMNS]
        raise InputError(
            f"X has {len(feature_names)} columns, which are not the {len(fitted_columns)} of the "
            f"fit. Only one of the two has {unmatched}."
        )
    return X[fitted_columns]
