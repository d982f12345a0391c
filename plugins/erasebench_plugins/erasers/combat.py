"""ComBat: a shift and a scale for each class and column, shrunk by empirical Bayes."""

import numpy as np

from erasebench_plugins.erasers.batch_effects.class_maps import ClassMapEraser
from erasebench_plugins.types import Array

_STEPS = 100
# Below this share of a column's size, its spread within classes is rounding.
_ROUNDING = 1e-6


class ComBat(ClassMapEraser):
    """Gives all classes the same mean and the same variance in each column.

    A class's shifts and scales are shrunk towards their means over the columns, which matters most
    for small classes. It is an oracle: it must be told the class of every row that it erases.

    This is the parametric form, without covariates.
    """

    name = "combat"
    citation = (
        "W. Evan Johnson, Cheng Li, Ariel Rabinovic 2007. Adjusting batch effects in microarray "
        "expression data using empirical Bayes methods. Biostatistics 8(1)."
    )

    def _scales_and_centres(
        self, counts: Array, means: Array, variances: Array
    ) -> tuple[Array, Array]:
        common, pooled = (np.average(each, 0, counts) for each in (means, variances))
        live = np.sqrt(pooled) > _ROUNDING * np.abs(means).max(axis=0)
        spreads, scales, centres = np.sqrt(pooled[live]), np.ones_like(means), means.copy()
        for place, count in enumerate(counts):
            own = variances[place, live] / pooled[live]
            if own.any():  # A class of equal rows is only shifted.
                shifts, own = _posterior((means[place] - common)[live] / spreads, own, count)
                scales[place, live] = own**-0.5
                centres[place, live] = common[live] + shifts * spreads
        return scales, centres


def _posterior(shifts: Array, variances: Array, count: int) -> tuple[Array, Array]:
    """Of one class, in pooled units. Its priors, normal and inverse gamma, match these moments."""
    unbiased, ddof = variances * count / (count - 1), int(len(shifts) > 1)
    prior_shift, shift_variance = shifts.mean(), shifts.var(ddof=ddof)
    m, s2 = unbiased.mean(), unbiased.var(ddof=ddof)
    gamma, delta = shifts, np.maximum(unbiased, _ROUNDING * m)
    for _ in range(_STEPS):
        trust = count * shift_variance / (count * shift_variance + delta)
        gamma = prior_shift + trust * (shifts - prior_shift)
        squares = count * (variances + np.square(shifts - gamma))
        # The paper's (squares / 2 + b) / (n / 2 + a − 1), times s², which may be 0.
        delta = (squares / 2 * s2 + m * s2 + m**3) / ((count / 2 + 1) * s2 + m**2)
    return gamma, delta
