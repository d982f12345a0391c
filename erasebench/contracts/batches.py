"""Erase rows, check the output, and check that a row's output does not depend on its batch.

An oracle is an eraser that must be told each row's concept when it erases.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from erasebench.arrays import Array, as_matrix
from erasebench.contracts.concept import Concept
from erasebench.errors import InputError, Unavailable

#: About the largest number whose square still fits into float32.
HUGE = 1e18
# A sample of rows is transformed again in batches of these sizes.
_RECHECKED_BATCH_SIZES = (1, 16, 239)
# A repeated output may move by this share of its column's spread, beside rounding.
_TOLERANCE = 0.01


def erase(eraser: Any, X: Array, concept: Concept | None = None) -> Array:
    """Return the eraser's output for a copy of X, checked to be finite and to have every row.

    `concept` is passed on only to an oracle. For an oracle without it, raise `Unavailable`.
    """
    if eraser.needs_concept and concept is None:
        raise Unavailable("An oracle cannot erase vectors whose concept is unknown.")
    try:
        Z = _finite_output(eraser, np.array(X), concept)
    except ValueError:
        # Some tools write the largest float for "missing", which overflows. Clip such values and
        # try again, so that their rows do not fail all others. If most values are huge, they are
        # the data itself.
        is_huge = np.abs(X) > HUGE
        if not is_huge.any() or is_huge.mean() > 0.5:
            raise
        Z = _finite_output(eraser, np.where(is_huge, np.sign(X) * HUGE, X), concept)
    if len(Z) != len(X):
        raise InputError(f"transform returned {len(Z)} rows for {len(X)}. Return one for each.")
    return Z


def erase_shuffled(eraser: Any, X: Array, concept: Concept, seed: int) -> Array:
    """Erase all rows in one call, and return the output in the order of X.

    The eraser gets the rows shuffled, so that it cannot treat the splits differently.
    """
    order = np.random.default_rng(seed).permutation(len(X))
    return erase(eraser, X[order], concept[order])[np.argsort(order)]


def require_batch_independence(
    eraser: Any, X: Array, concept: Concept, Z: Array, seed: int
) -> None:
    """Erase a sample of X again in small batches, and raise `InputError` unless it gives Z."""
    require_rowwise(lambda rows: erase(eraser, X[rows], concept[rows]), X, Z, seed)


def require_rowwise(compute_rows: Callable[[Array], Array], X: Array, Z: Array, seed: int) -> None:
    """Raise `InputError` if the output for small random batches of X differs from that in Z.

    `compute_rows` takes row numbers, and computes the output for just those rows.
    """
    spreads = Z.std(axis=0, dtype=np.float64)
    order = np.random.default_rng(seed).permutation(len(X))
    start = 0
    for size in _RECHECKED_BATCH_SIZES:
        rows = order[start : start + size]
        if len(rows):
            require_same_output(Z[rows], compute_rows(rows), X[rows], spreads)
        start += size


def require_same_output(first: Array, second: Array, X: Array, spreads: Array) -> None:
    """Raise `InputError` if two outputs for the rows X differ by more than a small tolerance.

    `spreads` holds the standard deviation of each output column.
    """
    # Batch size changes the order of sums, so rounding may differ, in proportion to the terms.
    rounding = 1e-5 * np.abs(first).max(axis=1) + 1e-6 * np.abs(X).max(axis=1)
    if second.shape != first.shape:
        change = f"has {second.shape[1]} columns in place of {first.shape[1]}"
    elif (np.abs(second - first) > _TOLERANCE * spreads + rounding[:, None]).any():
        change = f"moves by up to {np.abs(second - first).max():.3g}"
    else:
        return
    raise InputError(
        f"A row's output depends on the call or on its batch: in a batch of {len(X)} it {change}. "
        "Compute statistics and draw random numbers in fit, derive any noise from the row itself, "
        "and put networks in evaluation mode."
    )


def _finite_output(eraser: Any, X: Array, concept: Concept | None) -> Array:
    """Call the eraser's `transform`, and raise `InputError` unless it gives a finite matrix."""
    oracle_arguments = {"concept": concept} if eraser.needs_concept else {}
    with np.errstate(over="ignore", invalid="ignore"):  # `as_matrix` reports NaN and infinity.
        return as_matrix(eraser.transform(X, **oracle_arguments), "The eraser's output")
