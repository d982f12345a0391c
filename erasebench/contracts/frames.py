"""Data frames as an eraser's input: the names of their columns, and a concept among them."""

from typing import Any

from erasebench.errors import InputError, unknown_name


def column_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def parted(X: Any, concept: Any, owner: str) -> tuple[Any, Any, str | None]:
    """The features, the labels, and the name of the column that those came from, if any."""
    if concept is None:
        raise InputError(
            f"{owner} needs the labels to erase: fit(X, concept=labels), or with a data frame "
            "fit(frame, concept='column'). y is the task, and is never erased. In a Pipeline, "
            "give them to its step: pipeline.fit(X, y, STEP__concept=labels)."
        )
    if not isinstance(concept, str):
        return X, concept, None
    if (names := column_names(X)) is None:
        raise InputError(
            f"concept={concept!r} names a column, but X has no named columns. Give a data frame, "
            "or a label for each row. In a Pipeline, call set_output(transform='pandas')."
        )
    if concept not in names:
        raise InputError(unknown_name("column", concept, names))
    return X[[name for name in names if name != concept]], X[concept], concept


def in_fitted_order(X: Any, fitted: list[str] | None, concept: str | None) -> Any:
    """Match a data frame's columns by name, if the eraser was fitted on one."""
    names = column_names(X)
    if names is None or fitted is None or names == fitted:
        return X
    names = [name for name in names if name != concept]
    if sorted(names) != sorted(fitted):
        strays = sorted(set(names) ^ set(fitted))[:5]
        raise InputError(
            f"X has {len(names)} columns, which are not the {len(fitted)} of the fit. "
            f"Only one of the two has {strays}."
        )
    return X[fitted]
