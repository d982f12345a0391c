"""Measure how far the rates of some groups lie apart, with an interval and a noise floor.

A *contrast* compares the groups' means of one quantity, such as whether a row gets some label. Its
gap is the highest group's mean less the lowest group's. Several contrasts combine to one gap, by
their maximum or their root mean square.

The noise floor is the 95% point of that same gap, taken of the *errors* of the means: those on a
resample, less those on the test rows. It is the gap that luck would give if the groups were alike.
By the triangle inequality, it also bounds how far the measured gap is from the true one. A plain
bootstrap interval would not, since the highest of many noisy means is too high.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.metrics.instruments.groupings import Grouping
from erasebench_plugins.types import Array

#: A group with fewer rows than this is not compared, since its luck would decide the gap.
FEWEST_ROWS = 20
_MOST_GROUPS_NAMED = 6


@dataclass(frozen=True)
class Contrast:
    """The means of one quantity in the groups that have enough rows."""

    names: list[str]
    #: A column for each group. The first row is of the test rows, and the others of resamples.
    means: Array
    #: The names of the groups that have too few rows.
    left_out: list[str]

    @property
    def is_measured(self) -> bool:
        """Whether there are two groups to compare."""
        return len(self.names) > 1


@cached_per_object
def row_weights(evaluation: erasebench.Evaluation) -> Array:
    """Return how often each test row counts: a row of ones, and then a row for each resample."""
    n_rows = len(evaluation.test.Z)
    resampled = [np.bincount(rows, minlength=n_rows) for rows in evaluation.resamples()]
    return np.array([np.ones(n_rows), *resampled], np.float32)


def contrast_groups(
    weights: Array, grouping: Grouping, values: Array, is_counted: Array | None = None
) -> Contrast:
    """Return each group's mean of `values`, over the rows that the mask `is_counted` selects.

    `weights` is what `row_weights` gives.
    """
    names = []
    columns = []
    left_out = []
    for code, name in enumerate(grouping.names):
        is_member = grouping.codes == code
        rows = np.flatnonzero(is_member if is_counted is None else is_member & is_counted)
        if len(rows) < FEWEST_ROWS:
            left_out.append(name)
            continue
        member_weights = weights[:, rows]
        member_values = values[rows].astype(np.float64)
        totals = member_weights.sum(axis=1)
        # A resample that draws none of the group's rows keeps the group's mean.
        means = np.full(len(weights), member_values.mean())
        np.divide(member_weights @ member_values, totals, out=means, where=totals > 0)
        names.append(name)
        columns.append(means)
    return Contrast(names, np.transpose(columns), left_out)


def largest(gaps: Array) -> Array:
    """Combine contrasts, one in each row, by taking the largest gap."""
    return np.asarray(gaps.max(axis=0))


def root_mean_square(gaps: Array) -> Array:
    """Combine contrasts, one in each row, by the root mean square of their gaps."""
    return np.asarray(np.sqrt(np.square(gaps).mean(axis=0)))


def estimate_gap(
    contrasts: Sequence[Contrast], combine: Callable[[Array], Array] = largest
) -> erasebench.Estimate:
    """Return the combined gap of some measured contrasts, with its draws and its noise floor.

    If there is only one contrast, the details hold each group's mean.
    """
    gaps = combine(np.array([np.ptp(contrast.means, axis=1) for contrast in contrasts]))
    errors = [contrast.means[1:] - contrast.means[0] for contrast in contrasts]
    lucky_gaps = combine(np.array([np.ptp(error, axis=1) for error in errors]))
    details = {}
    if len(contrasts) == 1:
        [contrast] = contrasts
        means = map(erasebench.Estimate, contrast.means[0])
        details["class"] = dict(zip(contrast.names, means, strict=True))
    return erasebench.Estimate(
        float(gaps[0]),
        draws=gaps[1:].tolist(),
        floor=float(np.quantile(lucky_gaps, 0.95)),
        details=details,
    )


def largest_gap(
    estimates: Sequence[erasebench.Estimate], details: dict[str, dict[str, erasebench.Estimate]]
) -> erasebench.Estimate:
    """Return the largest of several gaps, on the test rows and on each resample."""
    return erasebench.Estimate(
        max(estimate.value for estimate in estimates),
        draws=np.max([estimate.draws for estimate in estimates], axis=0).tolist(),
        floor=max(estimate.floor or 0 for estimate in estimates),
        details=details,
    )


def name_some(names: Sequence[str]) -> str:
    """Join the first few distinct names with commas, and count the rest."""
    distinct = list(dict.fromkeys(names))
    text = ", ".join(distinct[:_MOST_GROUPS_NAMED])
    n_further = len(distinct) - _MOST_GROUPS_NAMED
    return f"{text} and {n_further:,} more" if n_further > 0 else text
