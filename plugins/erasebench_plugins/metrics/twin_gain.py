"""Measure how much nearer erasure brings rows that differ only in the concept.

*Twins* are versions of one item with different values of the concept, such as a review that praises
the food and an edit of it that does not. A *group* is a set of related rows: the dataset's own
groups, or else the versions of one item. A row's *strangers* are the test rows outside its group.
Its *gap* is 1 − (its mean cosine with its twins − its mean cosine with its strangers). That is
about 0 if twins coincide, and 1 if they are no more alike than strangers, as in noise.

Two simpler measures fail. The ratio of the distances to twins and to strangers would reward
squeezing all rows together but for one outlier. A twin's rank among the strangers would leave the
score to a few pairs, since most twins are the nearest row already.
"""

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.metrics.instruments.cosine_search import centred_unit_rows
from erasebench_plugins.types import Array

# The gap of vectors that are noise, or all equal.
_CHANCE_GAP = 1.0
# Gaps come from float32 vectors. If two are closer than this, they are equal but for rounding.
_TIE_TOLERANCE = 1e-6


class TwinGain(erasebench.Metric):
    """How much nearer twins come, relative to other rows: from −1 through 0 (no change) to 1.

    A row's gap is 1, less its cosine with its twin, plus its mean cosine with unrelated test rows.
    All rows are centred first. If erasure halves the mean gap, the score is 0.5, and if it doubles
    it, −0.5. No attacker is trained.
    """

    name = "twin-gain"
    heading = "Twin gain"
    higher_is_better = True
    number_format = ".2f"
    needs = ("twins",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the relative fall of the mean gap, with the gaps before and after as details."""
        test = evaluation.test
        if test.twins is None:
            raise erasebench.Undefined("The dataset has no twins.")
        twins_by_row = _find_twins(test.twins, test.concept)
        if not twins_by_row:
            raise erasebench.Undefined("No test row has a twin with another value of the concept.")
        groups, group_names = pd.factorize(test.twins if test.groups is None else test.groups)
        if len(group_names) < 2:
            raise erasebench.Undefined("All test rows are in one group, so none is unrelated.")

        before = _gaps(test.X, twins_by_row, groups)
        after = _gaps(test.Z, twins_by_row, groups)
        has_twin = ~np.isnan(before)

        def score_rows(rows: Array) -> float:
            """Return the score of those of `rows` that have a twin, or 0 if there are none."""
            rows = rows[has_twin[rows]]
            if len(rows) == 0:
                return 0.0
            return _relative_fall(before[rows].mean(), after[rows].mean())

        mean_gaps = {
            "before": erasebench.Estimate(float(np.nanmean(before))),
            "after": erasebench.Estimate(float(np.nanmean(after))),
        }
        return erasebench.Estimate(
            score_rows(np.arange(len(test.Z))),
            draws=evaluation.bootstrap(score_rows),
            details={"gap": mean_gaps},
        )


def _find_twins(item_ids: Array, concept: erasebench.Concept) -> dict[int, Array]:
    """Return the row numbers of each row's twins. Rows that have no twin are left out.

    Two rows are twins if they have the same value in `item_ids`, but differ in the concept.
    """
    values = concept.values.reshape(len(concept), -1)
    twins_by_row = {}
    for versions in pd.Series(item_ids).groupby(item_ids).indices.values():
        version_rows = np.asarray(versions)
        for row in version_rows:
            differs = (values[version_rows] != values[row]).any(axis=1)
            if differs.any():
                twins_by_row[int(row)] = version_rows[differs]
    return twins_by_row


def _gaps(vectors: Array, twins_by_row: dict[int, Array], groups: Array) -> Array:
    """Return each row's gap, or NaN if it has no twin. `groups` has each row's group, from 0."""
    directions = centred_unit_rows(vectors)
    group_sizes = np.bincount(groups)
    group_sums = np.zeros((len(group_sizes), directions.shape[1]))
    np.add.at(group_sums, groups, directions)
    total = group_sums.sum(axis=0)

    gaps = np.full(len(vectors), np.nan)
    for row, twins in twins_by_row.items():
        # The mean cosine with some rows is the dot product with the mean of their directions.
        group = groups[row]
        mean_stranger = (total - group_sums[group]) / (len(vectors) - group_sizes[group])
        mean_twin = directions[twins].mean(axis=0, dtype=np.float64)
        gaps[row] = 1 - directions[row] @ (mean_twin - mean_stranger)
    return gaps


def _relative_fall(before: float, after: float) -> float:
    """Return by how much a mean gap fell, relative to the larger of its two values."""
    # A gap that was worse than chance counts as chance, or noise would be an improvement.
    before = min(before, _CHANCE_GAP)
    # Centring can put the strangers' mean cosine, and so a gap, a little below 0.
    before = max(before, 0.0)
    after = max(after, 0.0)
    if abs(before - after) < _TIE_TOLERANCE:
        return 0.0
    return float((before - after) / max(before, after))
