"""The decoded view: the input, as far as a regression from the output gives it back.

Whatever keeps the input's neighbours can be decoded, however it is dressed. No label is used, and
a test row's input never is.
"""

import numpy as np
from scipy.linalg import eigh

from erasebench_plugins.audit.targets import correlations
from erasebench_plugins.audit.views import in_robust_units, principal_axes
from erasebench_plugins.types import Array

# The most rows that fit the regression.
_ROWS = 4000
# Ridge penalties, in units of the largest squared singular value.
_PENALTIES = np.geomspace(1e-7, 1, 15)
# A direction of the input is kept if left-out rows miss less than this share of its variance.
_MISSED = 0.8
# A row of the eraser's own is suspect at this many times the error that 99% of fresh rows keep to.
_SUSPECT = 2.0
# Fewer suspects than this are only the tail of the errors.
_SPOILT_SHARE = 0.03
_KNOTS = 8
# A column helps to restore the lengths if its partial correlation with them is above this.
_TELLING, _SCREENING_ROWS = 0.5, 500
# No row gets more than ten times the usual length.
_LONGEST = np.log(10)


def decoded(inputs: Array, outputs: Array, polar: tuple[Array, Array], fresh: int) -> Array:
    """For each row of the output, which also comes as its directions and lengths.

    `inputs` are those of its first rows, of which the first `fresh` ones are new to the eraser.
    """
    directions, lengths = polar
    X = in_robust_units(inputs.astype(np.float64), len(inputs)).clip(-1e3, 1e3).astype(np.float32)
    X -= X.mean(axis=0)
    variances, axes = principal_axes(X[: 2 * _ROWS].astype(np.float64))
    spreads = np.sqrt(variances + 1e-6 * variances[0] + 1e-30)
    whitened, count = X @ (axes / spreads).astype(np.float32), min(fresh, _ROWS)
    gains = (each[:, None].astype(np.float32) for each in _gains(outputs, lengths, inputs[:count]))
    fits = (_Ridge(directions * each, whitened[:count]) for each in gains)
    found, misses = min(fits, key=lambda fit: fit.error).guesses_and_misses()

    # Where the regression has only learnt its rows by heart, attackers would learn in vain.
    slack = 1e-3 * np.eye(len(spreads))
    total, missed = (e.T.astype(float) @ e / count + slack for e in (whitened[:count], misses))
    shares, basis = eigh(missed, total)
    shares, basis = shares[shares < _MISSED], basis[:, shares < _MISSED].astype(np.float32)
    if not len(shares):
        return np.zeros((len(directions), 1), np.float32)
    found, wanted = found @ basis, whitened @ basis

    # An eraser can know its own rows again, and spoil them. Those are rebuilt from their input.
    usual = np.quantile(np.square(misses @ basis).sum(axis=1), 0.99) + 1e-6
    suspect = np.flatnonzero(np.square(found[: len(X)] - wanted).sum(axis=1) > _SUSPECT * usual)
    if len(suspect) > _SPOILT_SHARE * len(X):
        found[suspect] = wanted[suspect] * (1 - shares)
    # The shortest input with these readings. A regression would bring the dropped directions back.
    readers = axes / spreads @ basis
    return np.asarray(found @ np.linalg.solve(readers.T @ readers, readers.T).astype(np.float32))


def _gains(outputs: Array, lengths: Array, inputs: Array) -> list[Array]:
    """The rows' lengths as they are, and as they best match the input's.

    An eraser may have bent them, or moved them into a column.
    """
    count, centred = len(inputs), inputs - inputs.mean(axis=0, dtype=np.float64)
    wanted = _logarithms(np.linalg.norm(centred, axis=1), count)
    lengths = _logarithms(lengths, count)
    order = np.array_split(np.argsort(lengths[:count]), _KNOTS)
    knots, values = ([np.median(each[part]) for part in order] for each in (lengths, wanted))
    design = np.column_stack([np.ones(len(lengths)), lengths, np.interp(lengths, knots, values)])
    sample = outputs[: min(count, _SCREENING_ROWS)]
    for form in (_robust, _logarithms):
        both, known = (
            np.column_stack([wanted[: len(sample)], form(sample, count)]),
            design[: len(sample)],
        )
        rest = both - known @ np.linalg.lstsq(known, both)[0]
        partial = np.abs(correlations(rest[:, :1], rest[:, 1:]))
        if partial.max() > _TELLING:
            design = np.column_stack([design, form(outputs[:, partial.argmax()], len(sample))])
    matched = design @ np.linalg.lstsq(design[:count], wanted)[0]
    return [np.exp(each.clip(max=_LONGEST)) for each in (lengths, matched)]


def _robust(values: Array, count: int) -> Array:
    values = values - np.median(values[:count].astype(np.float64), axis=0)
    return np.asarray(np.clip(values / (np.abs(values[:count]).mean(axis=0) + 1e-300), -20, 20))


def _logarithms(values: Array, count: int) -> Array:
    """Of their sizes, less the median of the first ones."""
    logarithms = np.log(np.abs(values, dtype=np.float64) + 1e-300)
    return np.asarray(np.clip(logarithms - np.median(logarithms[:count], axis=0), -8, 8))


class _Ridge:
    """Fitted on the first rows, with the penalty chosen by leave-one-out."""

    def __init__(self, rows: Array, wanted: Array) -> None:
        self._count, self._centre = len(wanted), wanted.mean(axis=0)
        self._rows, self._wanted = rows - rows[: self._count].mean(axis=0), wanted - self._centre
        variances, axes = principal_axes(self._rows[: self._count].astype(np.float64))
        self._axes, sizes = axes.astype(np.float32), (self._count * variances).astype(np.float32)
        self._along = self._rows[: self._count] @ self._axes
        self._squares = np.square(self._along)
        inverses = [1 / (sizes + np.float32(each * sizes[0] + 1e-30)) for each in _PENALTIES]
        # Nearer to interpolation, leaving a row out divides by rounding errors.
        usable = [each for each in inverses if sizes @ each < 0.98 * self._count]
        # A random sketch of the columns chooses, at a fraction of the cost.
        sketch = np.random.default_rng(0).standard_normal((wanted.shape[1], 16), np.float32)
        sketch = self._wanted @ sketch
        errors = [float(np.square(self._fit(each, sketch)[1]).sum()) for each in usable]
        self.error, self._inverse = min(errors), usable[int(np.argmin(errors))]

    def _fit(self, inverse: Array, wanted: Array) -> tuple[Array, Array]:
        slopes = inverse[:, None] * (self._along.T @ wanted)
        spare = np.maximum(1 - 1 / self._count - self._squares @ inverse, 1e-3)
        return slopes, (wanted - self._along @ slopes) / spare[:, None]

    def guesses_and_misses(self) -> tuple[Array, Array]:
        """For all rows, and for each of the first rows when it is left out."""
        slopes, misses = self._fit(self._inverse, self._wanted)
        return self._rows @ (self._axes @ slopes) + self._centre, misses
