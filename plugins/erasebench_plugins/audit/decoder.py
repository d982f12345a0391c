"""Recover an eraser's input from its output, as far as a ridge regression can.

Attackers train on the result, beside other forms of the output. An output can be decoded if rows
that were near each other still are, however it is disguised. The concept is not used. Neither is
the input of any test row: only the *labelled* rows, on which attackers train, have a known input.

An eraser could spoil its output for the rows that it was fitted on. So the decoder is fitted on
rows that the eraser never saw, which are called *honest* here.
"""

import numpy as np
from scipy.linalg import eigh

from erasebench_plugins.audit.targets import column_correlations
from erasebench_plugins.audit.views import PolarRows, principal_axes, scale_robustly
from erasebench_plugins.types import Array

_MOST_FITTING_ROWS = 4000
# Ridge penalties, in units of the largest squared singular value.
_PENALTIES = np.geomspace(1e-7, 1, 15)
# The penalty is chosen on this many random mixtures of the input's columns.
_SKETCH_COLUMNS = 16
# A direction of the input is kept if left-out rows miss less than this share of its variance.
_MOST_MISSED_SHARE = 0.8

# A squared error is suspect above this many times the size that 99% of honest rows stay below.
_SUSPECT_FACTOR = 2.0
# Up to this share of suspect rows is only the tail of the ordinary errors.
_HARMLESS_SUSPECT_SHARE = 0.03

# The curve from the output's row lengths to the input's row lengths is piecewise linear, with this
# many knots.
_KNOTS = 8
# A column helps to restore the lengths if its partial correlation with them is above this.
_HELPFUL_CORRELATION = 0.5
# The search for such a column uses this many rows.
_SCREENING_ROWS = 500
# No row gets more than ten times the usual length.
_LARGEST_LOG_LENGTH = np.log(10)


def decode(inputs: Array, outputs: Array, polar: PolarRows, n_never_seen: int) -> Array:
    """Return an estimate of the input for each row of `outputs`, with robustly scaled columns.

    Args:
        inputs: the true inputs of the first rows of `outputs`, which are the labelled rows.
        outputs: the eraser's output for all rows.
        polar: the same output, as each row's direction and length.
        n_never_seen: how many of the first rows the eraser never saw. Only these fit the decoder.
    """
    n_fitting = min(n_never_seen, _MOST_FITTING_ROWS)
    X, whitening = _whiten_inputs(inputs)
    candidate_lengths = _candidate_lengths(outputs, polar.lengths, inputs[:n_fitting])
    ridge, lengths = _best_regression(polar.directions, candidate_lengths, X[:n_fitting])
    slopes, residuals = ridge.slopes_and_residuals()

    missed_shares, basis = _recoverable_directions(X[:n_fitting], residuals)
    if not len(missed_shares):
        return np.zeros((len(outputs), 1), np.float32)
    # From here on, rows are given by their coordinates along the recoverable directions.
    decoded = polar.directions @ (slopes @ basis) * lengths
    # Restore the intercept, which the regression on centred rows left out.
    decoded += X[:n_fitting].mean(axis=0) @ basis - decoded[:n_fitting].mean(axis=0)
    _repair_labelled_rows(
        decoded[: len(X)],
        true_inputs=X @ basis,
        residuals=residuals @ basis,
        missed_shares=missed_shares,
    )

    # Return the shortest input that has these coordinates. A regression of the input on them would
    # bring the dropped directions back.
    to_coordinates = whitening @ basis
    to_input = np.linalg.solve(to_coordinates.T @ to_coordinates, to_coordinates.T)
    return np.asarray(decoded @ to_input.astype(np.float32))


class _Ridge:
    """A ridge regression of `targets` on `rows`, with its penalty chosen by leave-one-out.

    Attributes:
        error: the squared leave-one-out error, by which fits to the same targets can be compared.
    """

    def __init__(self, rows: Array, targets: Array) -> None:
        rows = rows - rows.mean(axis=0)
        self._targets = targets - targets.mean(axis=0)
        # Along the principal axes the Gram matrix is diagonal, so each penalty costs little.
        variances, axes = principal_axes(rows.astype(np.float64))
        gram_diagonal = (len(rows) * variances).astype(np.float32)
        self._axes = axes.astype(np.float32)
        self._coordinates = rows @ self._axes
        self._squared_coordinates = np.square(self._coordinates)

        inverse_grams = []
        for penalty in _PENALTIES:
            inverse_gram = 1 / (gram_diagonal + np.float32(penalty * gram_diagonal[0] + 1e-30))
            # The product is the fit's degrees of freedom. If they are nearly as many as the rows,
            # leaving a row out would divide by rounding errors.
            if gram_diagonal @ inverse_gram < 0.98 * len(rows):
                inverse_grams.append(inverse_gram)

        # A few random mixtures of the targets choose the penalty, at a fraction of the cost.
        rng = np.random.default_rng(0)
        mixtures = rng.standard_normal((targets.shape[1], _SKETCH_COLUMNS), np.float32)
        sketch = self._targets @ mixtures
        errors = []
        for inverse_gram in inverse_grams:
            _, residuals = self._fit(inverse_gram, sketch)
            errors.append(float(np.square(residuals).sum()))
        self.error = min(errors)
        self._inverse_gram = inverse_grams[int(np.argmin(errors))]

    def slopes_and_residuals(self) -> tuple[Array, Array]:
        """Return the slopes on the rows' own columns, and each row's leave-one-out residual."""
        slopes, residuals = self._fit(self._inverse_gram, self._targets)
        return self._axes @ slopes, residuals

    def _fit(self, inverse_gram: Array, targets: Array) -> tuple[Array, Array]:
        """Return the slopes along the principal axes, and each row's leave-one-out residual.

        `inverse_gram` is the diagonal of the inverse of the penalised Gram matrix.
        """
        slopes = inverse_gram[:, None] * (self._coordinates.T @ targets)
        one_less_leverage = 1 - 1 / len(targets) - self._squared_coordinates @ inverse_gram
        divisors = np.maximum(one_less_leverage, 1e-3)[:, None]
        return slopes, (targets - self._coordinates @ slopes) / divisors


def _best_regression(
    directions: Array, candidate_lengths: list[Array], X: Array
) -> tuple[_Ridge, Array]:
    """Regress `X` on the output's rows with each set of lengths, and return the best fit.

    `directions` holds all rows at length 1, and `X` holds the whitened inputs of the first rows.
    The lengths that gave the best fit are returned too, as a float32 column for all rows.
    """
    n_fitting = len(X)
    fits = []
    for lengths in candidate_lengths:
        column = lengths[:, None].astype(np.float32)
        fits.append((_Ridge(directions[:n_fitting] * column[:n_fitting], X), column))
    return min(fits, key=lambda fit: fit[0].error)


def _whiten_inputs(inputs: Array) -> tuple[Array, Array]:
    """Return the whitened inputs, and the matrix that whitens them after robust scaling."""
    X = scale_robustly(inputs.astype(np.float64), len(inputs))
    X = np.clip(X, -1e3, 1e3, out=X).astype(np.float32)
    X -= X.mean(axis=0)
    variances, axes = principal_axes(X[: 2 * _MOST_FITTING_ROWS].astype(np.float64))
    whitening = axes / np.sqrt(variances + 1e-6 * variances[0] + 1e-30)
    return X @ whitening.astype(np.float32), whitening


def _recoverable_directions(X: Array, residuals: Array) -> tuple[Array, Array]:
    """Find the directions of `X` that a regression with these left-out residuals really recovers.

    In the other directions the regression has only memorised its training rows, so attackers would
    find nothing there.

    Returns:
        The share of each kept direction's variance that is missed, and the directions as columns.
    """
    slack = 1e-3 * np.eye(X.shape[1])  # This keeps both covariances positive definite.
    total_covariance = X.T.astype(float) @ X / len(X) + slack
    missed_covariance = residuals.T.astype(float) @ residuals / len(X) + slack
    missed_shares, basis = eigh(missed_covariance, total_covariance)
    is_kept = missed_shares < _MOST_MISSED_SHARE
    return missed_shares[is_kept], basis[:, is_kept].astype(np.float32)


def _repair_labelled_rows(
    decoded: Array, true_inputs: Array, residuals: Array, missed_shares: Array
) -> None:
    """Correct, in place, decoded rows for which the eraser seems to have given misleading output.

    An eraser can recognise its train rows, and spoil them to mislead attackers. The true inputs of
    the labelled rows are known, so such rows are rebuilt from those. `residuals` are the decoder's
    errors on rows that the eraser never saw, and show how large an honest error is. All three
    matrices have a column for each recoverable direction, and `missed_shares` is the share of each
    direction's variance that the decoder misses.
    """
    honest_error = np.quantile(np.square(residuals).sum(axis=1), 0.99) + 1e-6
    is_suspect = np.square(decoded - true_inputs).sum(axis=1) > _SUSPECT_FACTOR * honest_error
    if is_suspect.mean() > _HARMLESS_SUSPECT_SHARE:
        # The input is shrunk by as much as the regression shrinks an honest row.
        decoded[is_suspect] = true_inputs[is_suspect] * (1 - missed_shares)

    _remove_planted_directions(decoded, true_inputs, residuals, missed_shares)


def _remove_planted_directions(
    decoded: Array, true_inputs: Array, residuals: Array, missed_shares: Array
) -> None:
    """Take out, in place, a false signal that an eraser planted in a few directions.

    Such a signal is too faint to show in any one row, but the decoder's errors then vary far more
    along those directions than chance allows. The arguments are those of `_repair_labelled_rows`.
    """
    n_rows, width = residuals.shape
    if width >= n_rows / 2:  # The rows are too few to tell a planted direction from sampling noise.
        return
    error_scales = np.sqrt(missed_shares).astype(np.float32)
    errors = (decoded - true_inputs * (1 - missed_shares).astype(np.float32)) / error_scales
    # The eraser's train rows, which are the ones that it could spoil, come last.
    variances, axes = principal_axes(errors[-_MOST_FITTING_ROWS:].astype(np.float64))
    root_ratio = np.sqrt(width / n_rows)
    # By the Marchenko–Pastur law, sampling alone can spread variances by up to this ratio.
    variance_by_chance = ((1 + root_ratio) / (1 - root_ratio)) ** 2
    planted_axes = axes[:, variances > _SUSPECT_FACTOR * variance_by_chance].astype(np.float32)
    decoded -= errors @ planted_axes @ planted_axes.T * error_scales


def _candidate_lengths(outputs: Array, output_lengths: Array, inputs: Array) -> list[Array]:
    """Return two sets of lengths for all rows: the output's lengths, and estimated input lengths.

    Both are relative to the median length. An eraser may have changed the rows' lengths by a
    non-linear function, or moved them into a column, and the estimate undoes that.
    It is fitted on the first rows of `outputs`, whose true inputs are `inputs`.
    """
    n_fitting = len(inputs)
    centred = inputs - inputs.mean(axis=0, dtype=np.float64)
    input_lengths = np.linalg.norm(centred / (np.abs(centred).max() or 1), axis=1)
    input_logs = _log_magnitudes(input_lengths, n_fitting)
    output_logs = _log_magnitudes(output_lengths, n_fitting)

    bins = np.array_split(np.argsort(output_logs[:n_fitting]), _KNOTS)
    output_knots = [np.median(output_logs[rows]) for rows in bins]
    input_knots = [np.median(input_logs[rows]) for rows in bins]
    unbent_logs = np.interp(output_logs, output_knots, input_knots)
    design = np.column_stack([np.ones(len(output_logs)), output_logs, unbent_logs])

    n_screened = min(n_fitting, _SCREENING_ROWS)
    index = _find_length_column(outputs[:n_screened], design[:n_screened], input_logs[:n_screened])
    if index is not None:
        design = np.column_stack([design, *_linear_and_log_forms(outputs[:, index], n_screened)])

    estimated_logs = design @ np.linalg.lstsq(design[:n_fitting], input_logs)[0]
    return [np.exp(logs.clip(max=_LARGEST_LOG_LENGTH)) for logs in (output_logs, estimated_logs)]


def _find_length_column(outputs: Array, design: Array, input_logs: Array) -> int | None:
    """Return the index of the output's column that best predicts the input's log lengths.

    Only what the columns of `design` leave unexplained counts. If no column helps, return None.
    """
    variables = np.column_stack([input_logs, *_linear_and_log_forms(outputs, len(outputs))])
    unexplained = variables - design @ np.linalg.lstsq(design, variables)[0]
    partial_correlations = np.abs(column_correlations(unexplained[:, :1], unexplained[:, 1:]))
    if partial_correlations.max() > _HELPFUL_CORRELATION:
        return int(partial_correlations.argmax() % outputs.shape[1])  # Each column has two forms.
    return None


def _linear_and_log_forms(values: Array, n_reference: int) -> tuple[Array, Array]:
    """Return the columns in two forms: robustly standardised, and as centred log magnitudes.

    The first `n_reference` rows give the centres and the scales. Both forms clip their outliers.
    """
    centred = values - np.median(values[:n_reference].astype(np.float64), axis=0)
    scales = np.abs(centred[:n_reference]).mean(axis=0) + 1e-300
    return np.clip(centred / scales, -20, 20), _log_magnitudes(values, n_reference)


def _log_magnitudes(values: Array, n_reference: int) -> Array:
    """Return log |values|, less its median over the first `n_reference` rows, clipped to ±8."""
    logarithms = np.log(np.abs(values, dtype=np.float64) + 1e-300)
    return np.asarray(np.clip(logarithms - np.median(logarithms[:n_reference], axis=0), -8, 8))
