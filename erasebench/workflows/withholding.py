"""What `apply` leaves out of the erased file, because it would give the concept away."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import Recipe
from erasebench.errors import InputError
from erasebench.formats.annotated import NOTES
from erasebench.formats.batch import Batch, folded
from erasebench.formats.numbers import holds_single_values, is_number, numbers, texts
from erasebench.formats.vectors import is_vector, may_hide_vectors
from erasebench.log import log
from erasebench.text.wording import listed

_COMPARED_ROWS = 500
# With fewer rows, columns correlate by chance.
_FEWEST_CORRELATED_ROWS = 10
_COPY_CORRELATION = 0.999
# Many columns have these values, whatever they are about.
_COMMON_CLASSES = {"yes", "no", "y", "n", "true", "false"}


def is_for_hiding(eraser: Eraser) -> bool:
    """An eraser that was fitted to match rows has a score of its own."""
    return not _audit_of(eraser).get("score_factors")


def telling_columns(eraser: Eraser, recipe: Recipe, first: Batch, X: Array) -> dict[str, str]:
    """Return why each column or array must not be written, if one of the reasons applies.

    `first` has the file's first rows without the features, and `X` has their vectors.
    """
    audit = _audit_of(eraser)
    found_to_leak = [*audit.get("leaking_columns", ()), *audit.get("withheld_columns", ())]
    concept = recipe.concept or filter(None, [eraser._concept_column])
    reasons = {
        "the concept": [*first.matching(concept, may_miss=True), *_renamed(eraser, recipe, first)],
        **unerased_forms(recipe, first, X),
        "found by `fit` to give the concept away": first.matching(found_to_leak, may_miss=True),
    }
    if first.origin.obsm:
        reasons["not erased"] = [first.origin.obsm, *first.origin.unread, NOTES]
    telling: dict[str, str] = {}
    for reason, names in reasons.items():
        for name in names:
            telling.setdefault(name, reason)
    return telling


def unerased_forms(recipe: Recipe, rest: Batch, X: Array) -> dict[str, list[str]]:
    """Return, by reason, the columns beside the features that hold the input once more."""
    task = {*rest.matching(recipe.task, may_miss=True)}
    names = [name for name in rest.names if name not in task]
    sample = rest.take(np.arange(min(len(X), _COMPARED_ROWS)))
    vectors = [name for name in names if is_vector(sample, name) or may_hide_vectors(sample, name)]
    plain = [name for name in names if name not in vectors and holds_single_values(rest, name)]
    return {
        "the encoded text": [*_texts(recipe, sample, plain)],
        "vectors that are not erased": vectors,
        "copies of features": [*_copies(sample, plain, X[:_COMPARED_ROWS])],
    }


def tell_of(withheld: Mapping[str, str], unaudited: Sequence[str]) -> None:
    for reason in dict.fromkeys(withheld.values()):
        names = [name for name in withheld if withheld[name] == reason]
        log.info(f"Left out ({reason}): {listed(names, 20)}.")
    if withheld:
        log.info("--keep NAME writes any of these all the same.")
    if unaudited:
        log.info(
            f"These columns are copied, and no audit has seen them: {listed(unaudited, 20)}. "
            "`erasebench audit --erased` checks the whole file."
        )


def _audit_of(eraser: Eraser) -> Mapping[str, Any]:
    return vars(eraser).get("audit_") or {}


def _renamed(eraser: Eraser, recipe: Recipe, first: Batch) -> Iterator[str]:
    """Yield the columns that the fit did not know, and that hold the names of its classes."""
    classes = {folded(str(name)) for name in eraser.concept_classes_}
    if classes <= _COMMON_CLASSES or all(map(is_number, classes)):
        return
    known = {*first.matching(recipe.others, may_miss=True)}
    for name in first.names:
        if name not in known and holds_single_values(first, name):
            values = {*map(folded, texts(first, name).unique().to_pylist())} - {""}
            if values and values <= classes:
                yield name


def _texts(recipe: Recipe, sample: Batch, names: Collection[str]) -> Iterator[str]:
    """Yield the column that is encoded, and any other with the same texts."""
    if not recipe.encoder:
        return
    for encoded in sample.matching(recipe.features, may_miss=True):
        yield encoded
        for name in names if len(sample.places) else ():
            if name != encoded and texts(sample, name).equals(texts(sample, encoded)):
                yield name


def _copies(sample: Batch, names: Collection[str], X: Array) -> Iterator[str]:
    """Yield the columns that are one of the input's dimensions, in any units."""
    if not len(X):
        return
    directions = _standardised(X)
    for name in names:
        try:
            values = numbers(sample, name)[:, None]
        except InputError:  # Such as 1,234, which need not be understood to be copied.
            continue
        if not np.isfinite(values).all():
            continue
        if len(X) < _FEWEST_CORRELATED_ROWS:
            is_copy = (values % 1 != 0).any() and np.isclose(X, values, 1e-4, 0).all(axis=0).any()
        else:
            is_copy = np.abs(_standardised(values).T @ directions).max() > _COPY_CORRELATION
        if is_copy:
            yield name


def _standardised(values: Array) -> Array:
    """Return centred columns of length 1. A constant one becomes 0."""
    centred = values - values[:1].astype(np.float64)
    centred -= centred.mean(axis=0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)  # So that squares stay finite.
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
