"""Measure how much nearer erasure brings rows that differ only in the concept.

*Twins* are versions of one item with different values of the concept, such as a review that praises
the food and an edit of it that does not. A row's *strangers* are the test rows outside its group.
A stranger is an *intruder* if it is nearer to the row than the row's twin is.
"""

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.audit.distances import row_blocks
from erasebench_plugins.metrics.instruments.cosine_search import centred_unit_rows
from erasebench_plugins.types import Array

# If the vectors are noise, or all equal, this share of the strangers are intruders.
_CHANCE_SHARE = 0.5
# Float32 cosines closer than this are equal but for rounding.
_TIE_TOLERANCE = 1e-5


class Twins(erasebench.Metric):
    """How much nearer twins come, relative to other rows: from −1 through 0 (no change) to 1.

    It compares the share of unrelated test rows that are nearer to a row than its twin is, before
    and after erasure. If erasure halves that share, the score is 0.5, and if it doubles it, −0.5.
    Nearness is the cosine of centred rows. No attacker is trained.
    """

    name = "twins"
    heading = "Twins"
    higher_is_better = True
    number_format = ".2f"
    needs = ("twins",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the relative fall in the share of intruders, with both shares as details."""
        test = evaluation.test
        if test.twins is None:
            raise erasebench.Undefined("The dataset has no twins.")
        twins_by_row = _find_twins(test.twins, test.concept)
        if not twins_by_row:
            raise erasebench.Undefined("No test row has a twin with another value of the concept.")
        groups, group_names = pd.factorize(test.twins if test.groups is None else test.groups)
        if len(group_names) < 2:
            raise erasebench.Undefined("All test rows are in one group, so none is unrelated.")

        before = _intruder_shares(test.X, twins_by_row, groups)
        after = _intruder_shares(test.Z, twins_by_row, groups)
        has_twin = ~np.isnan(before)

        def score_rows(rows: Array) -> float:
            """Return the score of those rows that have a twin, or 0 if there are none."""
            rows = rows[has_twin[rows]]
            if len(rows) == 0:
                return 0.0
            return _relative_fall(before[rows].mean(), after[rows].mean())

        mean_shares = {
            "before": erasebench.Estimate(float(np.nanmean(before))),
            "after": erasebench.Estimate(float(np.nanmean(after))),
        }
        return erasebench.Estimate(
            score_rows(np.arange(len(test.Z))),
            draws=evaluation.bootstrap(score_rows),
            details={"intruders": mean_shares},
        )


def _find_twins(twin_labels: Array, concept: erasebench.Concept) -> dict[int, Array]:
    """Return the row numbers of each row's twins. Rows that have no twin are left out.

    Two rows are twins if they have the same label in `twin_labels`, but differ in the concept.
    """
    values = concept.values.reshape(len(concept), -1)
    twins_by_row = {}
    for versions in pd.Series(twin_labels).groupby(twin_labels).indices.values():
        version_rows = np.asarray(versions)
        for row in version_rows:
            differs = (values[version_rows] != values[row]).any(axis=1)
            if differs.any():
                twins_by_row[int(row)] = version_rows[differs]
    return twins_by_row


def _intruder_shares(vectors: Array, twins_by_row: dict[int, Array], groups: Array) -> Array:
    """Return, for each row, the share of other groups' rows that are nearer to it than its twin.

    A row that is exactly as near counts half. With several twins the share is their mean, and with
    none it is NaN.
    """
    directions = centred_unit_rows(vectors)
    rows_with_twins = list(twins_by_row)
    shares = np.full(len(vectors), np.nan)
    for block in row_blocks(len(rows_with_twins), len(vectors)):
        rows = rows_with_twins[block]
        for row, cosines in zip(rows, directions[rows] @ directions.T, strict=True):
            to_strangers = cosines[groups != groups[row]]
            to_twins = cosines[twins_by_row[row]]
            lead_of_strangers = to_strangers - to_twins[:, None]
            is_nearer = lead_of_strangers > _TIE_TOLERANCE
            is_tied = np.abs(lead_of_strangers) <= _TIE_TOLERANCE
            shares[row] = is_nearer.mean() + is_tied.mean() / 2
    return shares


def _relative_fall(before: float, after: float) -> float:
    """Return by how much a share of intruders fell, relative to the larger of its two values.

    A share that was worse than chance counts as chance, or noise would be an improvement.
    """
    before = min(before, _CHANCE_SHARE)
    if before == after:
        return 0.0
    return float((before - after) / max(before, after))
