"""Find *dead* columns, which hold nothing but rounding errors. Most embeddings have a few.

Standardising would give such a column as much weight as any other, and a change in its last digits
would then move every attacker's guesses.
"""

import numpy as np

import erasebench
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import Array

# A column is faint if its range is less than this share of the median column's range.
_FAINT_SHARE = 1e-4
# If more than this share of the columns is faint, they are not dead, but simply in other units.
_MOST_DEAD_SHARE = 0.05
# Luck keeps a correlation under this many standard errors, even among thousands of correlations.
_SIGNIFICANT_ERRORS = 5.0


def dead_columns(vectors: Array, concept: erasebench.Concept) -> Array:
    """Return the indices of the few columns that are far fainter than the others, but not constant.

    The result is empty if any faint column correlates with the concept, either alone or in a
    product with any column, since it then holds more than rounding errors.
    """
    no_columns = np.empty(0, np.intp)
    ranges = np.ptp(vectors, axis=0).astype(np.float64)
    is_faint = ranges < _FAINT_SHARE * np.median(ranges)
    faint = np.flatnonzero(is_faint & (ranges > 0))
    if not len(faint) or is_faint.mean() > _MOST_DEAD_SHARE:
        return no_columns

    columns = _centre_and_scale(vectors)
    # The column of ones tests each faint column alone.
    factors = np.column_stack([np.ones(len(vectors), np.float32), columns])
    for target in _centre_and_scale(concept_matrix(concept)).T:
        faint_times_target = columns[:, faint] * target[:, None]
        standard_errors = np.sqrt(np.square(faint_times_target).T @ np.square(factors))
        if (np.abs(faint_times_target.T @ factors) > _SIGNIFICANT_ERRORS * standard_errors).any():
            return no_columns
    return faint


def _centre_and_scale(values: Array) -> Array:
    """Return float32 columns with a mean of 0 and a mean absolute value of 1."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / np.maximum(np.abs(centred).mean(axis=0), 1e-300), np.float32)
