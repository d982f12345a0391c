"""Columns that hold nothing but rounding, as a few of most embeddings do.

Standardising would make them as loud as any other, and a change in their last digits would then
move every attacker's guesses.
"""

import numpy as np

import erasebench
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.types import Array

# A dead column has less than this share of the usual column's range.
_FAINT = 1e-4
# If more than this share of the columns is so faint, they are simply in other units.
_MOST_DEAD = 0.05
# In standard errors. Luck stays below this, even among thousands of correlations.
_TELLING = 5.0


def dead_columns(rows: Array, concept: erasebench.Concept) -> Array:
    """Return the few faint columns, unless one tells of the concept, alone or times any column."""
    ranges = np.ptp(rows, axis=0).astype(np.float64)
    is_faint = ranges < _FAINT * np.median(ranges)
    faint = np.flatnonzero(is_faint & (ranges > 0))
    if not len(faint) or is_faint.mean() > _MOST_DEAD:
        return faint[:0]
    columns = _standard_scores(rows)
    factors = np.column_stack([np.ones(len(rows), np.float32), columns])
    for target in _standard_scores(concept_matrix(concept)).T:
        weighted = columns[:, faint] * target[:, None]
        errors = np.sqrt(np.square(weighted).T @ np.square(factors))
        if (np.abs(weighted.T @ factors) > _TELLING * errors).any():
            return faint[:0]
    return faint


def _standard_scores(values: Array) -> Array:
    centred = values - values.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / np.maximum(np.abs(centred).mean(axis=0), 1e-300), np.float32)
