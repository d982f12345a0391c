"""ComBat: a shift and a scale for each class and column, shrunk by empirical Bayes."""

import numpy as np

from erasebench_plugins.erasers.batch_effects.class_maps import ClassMapEraser
from erasebench_plugins.types import Array

_ITERATIONS = 100
# A standard deviation within classes below this share of a column's largest mean is rounding error.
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
        """Return each class's scales and centres, from its shrunk variances and means."""
        grand_mean = np.average(means, axis=0, weights=counts)
        pooled_variance = np.average(variances, axis=0, weights=counts)
        # A column that does not vary within classes is only shifted.
        varies = np.sqrt(pooled_variance) > _ROUNDING * np.abs(means).max(axis=0)
        pooled_std = np.sqrt(pooled_variance[varies])

        scales = np.ones_like(means)
        centres = means.copy()
        for index, count in enumerate(counts):
            relative_variances = variances[index, varies] / pooled_variance[varies]
            if not relative_variances.any():  # A class of equal rows is only shifted, too.
                continue
            relative_shifts = (means[index] - grand_mean)[varies] / pooled_std
            # In the paper's symbols, gamma is the shrunk shift, and delta is the shrunk variance.
            gamma, delta = _empirical_bayes(relative_shifts, relative_variances, count)
            scales[index, varies] = delta**-0.5
            centres[index, varies] = grand_mean[varies] + gamma * pooled_std
        return scales, centres


def _empirical_bayes(shifts: Array, variances: Array, n_rows: int) -> tuple[Array, Array]:
    """Shrink one class's shifts and variances towards their means over the columns.

    The shifts have a normal prior, and the variances an inverse gamma prior. Both priors are fitted
    to the columns by their moments. The two posterior means depend on each other, so they are
    found by iteration.

    Args:
        shifts: the class's mean minus the grand mean in each column, in pooled standard deviations.
        variances: the class's variance in each column, divided by the pooled variance.
        n_rows: the size of the class.

    Returns:
        The shrunk shifts and the shrunk variances, which the paper calls γ* and δ²*.
    """
    ddof = 1 if len(shifts) > 1 else 0
    prior_shift = shifts.mean()
    prior_shift_variance = shifts.var(ddof=ddof)
    unbiased_variances = variances * n_rows / (n_rows - 1)
    # The mean and the variance of the inverse gamma prior.
    m = unbiased_variances.mean()
    s2 = unbiased_variances.var(ddof=ddof)

    gamma = shifts
    delta = np.maximum(unbiased_variances, _ROUNDING * m)
    for _ in range(_ITERATIONS):
        weight_of_data = n_rows * prior_shift_variance / (n_rows * prior_shift_variance + delta)
        gamma = prior_shift + weight_of_data * (shifts - prior_shift)
        sum_of_squares = n_rows * (variances + np.square(shifts - gamma))
        # This is the paper's (sum_of_squares/2 + b) / (n/2 + a − 1), where a = 2 + m²/s2 and
        # b = m + m³/s2. Both sides of the fraction are multiplied by s2, since that may be 0.
        delta = (sum_of_squares / 2 * s2 + m * s2 + m**3) / ((n_rows / 2 + 1) * s2 + m**2)
    return gamma, delta
