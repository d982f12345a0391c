"""Transform rows, and check that a row's output does not depend on its batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from erasebench.arrays import Array, as_matrix
from erasebench.contracts.concept import Concept
from erasebench.errors import InputError, Unavailable

# A sample is transformed again in batches that end at these rows.
_RECHECK_ENDS = (1, 17, 256)
#: Its square still fits into float32.
HUGE = 1e18


def erase(eraser: Any, X: Array, concept: Concept | None = None) -> Array:
    """Return the eraser's output for a copy of `X`, checked to be finite and to have every row."""
    if eraser.needs_concept and concept is None:
        raise Unavailable("An oracle cannot erase vectors whose concept is unknown.")
    labels = {"concept": concept} if eraser.needs_concept else {}

    def output(rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is refused.
            return as_matrix(eraser.transform(rows, **labels), "The eraser's output")

    try:
        Z = output(np.array(X))
    except ValueError:
        # Some tools write the largest float for "missing". Its row must not fail all the others.
        is_huge = np.abs(X) > HUGE
        if not is_huge.any() or is_huge.mean() > 0.5:
            raise
        Z = output(np.where(is_huge, np.sign(X) * HUGE, X))
    if len(Z) != len(X):
        raise InputError(f"transform returned {len(Z)} rows for {len(X)}. Return one for each.")
    return Z


def erase_shuffled(eraser: Any, X: Array, concept: Concept, seed: int) -> Array:
    """All rows in one shuffled call, so that the eraser cannot treat the splits differently."""
    order = np.random.default_rng(seed).permutation(len(X))
    return erase(eraser, X[order], concept[order])[np.argsort(order)]


def recheck(eraser: Any, X: Array, concept: Concept, Z: Array, seed: int) -> None:
    """Erase a sample again, in other batches, and refuse an output other than `Z`."""
    require_rowwise(lambda rows: erase(eraser, X[rows], concept[rows]), X, Z, seed)


def require_rowwise(again: Callable[[Array], Array], X: Array, Z: Array, seed: int) -> None:
    """`again` gives the output for some row numbers."""
    rng, spreads = np.random.default_rng(seed), Z.std(axis=0, dtype=np.float64)
    for rows in np.split(rng.permutation(len(X)), _RECHECK_ENDS)[:-1]:
        if len(rows):
            require_same(Z[rows], again(rows), X[rows], spreads)


def require_same(first: Array, again: Array, X: Array, spreads: Array) -> None:
    # Batch size changes the order of sums, so rounding may differ, in proportion to the terms.
    rounding = 1e-5 * np.abs(first).max(axis=1) + 1e-6 * np.abs(X).max(axis=1)
    if again.shape != first.shape:
        change = f"has {again.shape[1]} columns in place of {first.shape[1]}"
    elif (np.abs(again - first) > 0.01 * spreads + rounding[:, None]).any():
        change = f"moves by up to {np.abs(again - first).max():.3g}"
    else:
        return
    raise InputError(
        f"A row's output depends on the call or on its batch: in a batch of {len(X)} it {change}. "
        "Compute statistics and draw random numbers in fit, derive any noise from the row itself, "
        "and put networks in evaluation mode."
    )
