"""Make and fit the eraser that a wrapper runs, and let the wrapper declare what that one does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

import erasebench
from erasebench_plugins.numerics.memo import Memo
from erasebench_plugins.types import Array


class WrappedFit(NamedTuple):
    """A fitted eraser, and its output for the train rows."""

    eraser: erasebench.Eraser
    Z: Array


_recent_fits: Memo[WrappedFit] = Memo()


class AsWrapped:
    """A declaration whose value, on an instance, is that of the wrapped eraser.

    Args:
        of_class: the value on the class itself, which wraps no eraser yet.
        unless: says of a wrapper whether it has that value all the same.
    """

    def __init__(self, of_class: Any, unless: Callable[[Any], bool] = lambda _: False):
        self._of_class = of_class
        self._unless = unless

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type) -> Any:
        if wrapper is None or self._unless(wrapper):
            return self._of_class
        return getattr(as_eraser(wrapper.eraser), self._name)


def as_eraser(given: str | erasebench.Eraser) -> erasebench.Eraser:
    """Return the installed eraser that an entry names. An eraser is returned as it is."""
    return erasebench.eraser(given) if isinstance(given, str) else given


def may_even_columns(eraser: erasebench.Eraser) -> bool:
    """Return False if this instance was told that all columns share one unit."""
    return bool(vars(eraser).get("evens_scales", True))


def unfitted_copy(
    given: str | erasebench.Eraser, seed: int | None, *, may_even: bool
) -> erasebench.Eraser:
    """Return a new eraser like the given one, with this seed unless that is None.

    Without `may_even`, the eraser takes its columns in the units that they have.
    """
    template = as_eraser(given)
    eraser: erasebench.Eraser = clone(template)
    if not (may_even and may_even_columns(template)):  # `clone` copies only parameters.
        eraser.evens_scales = False
    if seed is not None and "random_state" in eraser.get_params(deep=False):
        eraser.set_params(random_state=seed)
    return eraser


def plain_parameters(eraser: erasebench.Eraser) -> dict[str, Any]:
    """Return those of the eraser's parameters that are texts, numbers or lists of them."""
    parameters = eraser.get_params(deep=False)
    return {name: value for name, value in sorted(parameters.items()) if _is_plain(value)}


def fit_wrapped(
    eraser: erasebench.Eraser,
    X: Array,
    y: Array | None,
    concept: erasebench.Concept,
    seed: int | None,
) -> WrappedFit:
    """Fit a new eraser and erase the train rows, or recall an equal fit under the same seed."""

    def fit() -> WrappedFit:
        """Fit and erase on copies, since the later steps need the rows as they are."""
        eraser.fit(np.array(X), y, concept=concept)
        return WrappedFit(eraser, erase(eraser, X))

    parameters = plain_parameters(eraser)
    # An object, such as a function, may have changed unseen since an earlier fit.
    has_objects = len(parameters) < len(eraser.get_params(deep=False))
    if seed is None or has_objects:
        return fit()
    labels = [
        (name, part.kind, part.values, part.classes, part.dimensions)
        for name, part in [("", concept), *concept.attributes.items()]
    ]
    inputs = (parameters, eraser.evens_scales, seed, np.asarray(X), y, labels)
    return _recent_fits.recall(fit, inputs, owner=type(eraser))


def erase(eraser: erasebench.Eraser, X: Array) -> Array:
    """Return a fitted eraser's output for a copy of X, as an array of the same dtype."""
    Z = eraser.transform(np.array(X))
    if hasattr(Z, "detach"):  # A plugin may return a tensor, or a sparse matrix.
        Z = Z.detach().cpu().double()
    elif hasattr(Z, "toarray"):
        Z = Z.toarray()
    return np.asarray(Z, X.dtype)


def _is_plain(value: object) -> bool:
    """Return whether a value is None, a text, a number, or a list or tuple of such."""
    if isinstance(value, list | tuple):
        return all(_is_plain(item) for item in value)
    return isinstance(value, str | int | float | None)
