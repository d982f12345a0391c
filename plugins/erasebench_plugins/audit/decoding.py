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
    (directions, lengths), count = polar, min(fresh, _ROWS)
    X, whitening = _whitened(inputs)
    gains = (each[:, None].astype(np.float32) for each in _gains(outputs, lengths, inputs[:count]))
    fits = ((_Ridge(directions[:count] * each[:count], X[:count]), each) for each in gains)
    ridge, gain = min(fits, key=lambda fit: fit[0].error)
    slopes, misses = ridge.slopes_and_misses()

    # Where the regression has only learnt its rows by heart, attackers would learn in vain.
    slack = 1e-3 * np.eye(X.shape[1])
    total, missed = (each.T.astype(float) @ each / count + slack for each in (X[:count], misses))
    shares, basis = eigh(missed, total)
    shares, basis = shares[shares < _MISSED], basis[:, shares < _MISSED].astype(np.float32)
    if not len(shares):
        return np.zeros((len(directions), 1), np.float32)
    found = directions @ (slopes @ basis) * gain
    found += X[:count].mean(axis=0) @ basis - found[:count].mean(axis=0)
    _mend(found[: len(X)], X @ basis, misses @ basis, shares)
    # The shortest input with these readings. A regression would bring the dropped directions back.
    readers = whitening @ basis
    return np.asarray(found @ np.linalg.solve(readers.T @ readers, readers.T).astype(np.float32))


def _whitened(inputs: Array) -> tuple[Array, Array]:
    """And the map that makes them from the inputs in robust units."""
    X = in_robust_units(inputs.astype(np.float64), len(inputs))
    X = np.clip(X, -1e3, 1e3, out=X).astype(np.float32)
    X -= X.mean(axis=0)
    variances, axes = principal_axes(X[: 2 * _ROWS].astype(np.float64))
    whitening = axes / np.sqrt(variances + 1e-6 * variances[0] + 1e-30)
    return X @ whitening.astype(np.float32), whitening


def _mend(found: Array, wanted: Array, misses: Array, shares: Array) -> None:
    """An eraser can know its own rows again, and spoil them. Rebuild those from their input."""
    usual = np.quantile(np.square(misses).sum(axis=1), 0.99) + 1e-6
    is_suspect = np.square(found - wanted).sum(axis=1) > _SUSPECT * usual
    if is_suspect.mean() > _SPOILT_SHARE:
        found[is_suspect] = wanted[is_suspect] * (1 - shares)
    # It can also bait a few directions, by too little to show in any one row.
    rows, width = misses.shape
    if width < rows / 2:
        units = np.sqrt(shares).astype(np.float32)
        errors = (found - wanted * (1 - shares).astype(np.float32)) / units
        variances, axes = principal_axes(errors[-_ROWS:].astype(np.float64))
        root = np.sqrt(width / rows)  # Sampling alone spreads the variances this far.
        baited = axes[:, variances > _SUSPECT * ((1 + root) / (1 - root)) ** 2].astype(np.float32)
        found -= errors @ baited @ baited.T * units


def _gains(outputs: Array, lengths: Array, inputs: Array) -> list[Array]:
    """The rows' lengths as they are, and as they best match the input's.

    An eraser may have bent them, or moved them into a column.
    """
    count, centred = len(inputs), inputs - inputs.mean(axis=0, dtype=np.float64)
    wanted = _logarithms(np.linalg.norm(centred / (np.abs(centred).max() or 1), axis=1), count)
    lengths = _logarithms(lengths, count)
    order = np.array_split(np.argsort(lengths[:count]), _KNOTS)
    knots, values = ([np.median(each[part]) for part in order] for each in (lengths, wanted))
    design = np.column_stack([np.ones(len(lengths)), lengths, np.interp(lengths, knots, values)])
    sample = outputs[: min(count, _SCREENING_ROWS)]
    forms, known = (_robust, _logarithms), design[: len(sample)]
    both = np.column_stack([wanted[: len(sample)], *(form(sample, count) for form in forms)])
    rest = both - known @ np.linalg.lstsq(known, both)[0]
    partial = np.abs(correlations(rest[:, :1], rest[:, 1:]))
    if partial.max() > _TELLING:
        column = outputs[:, partial.argmax() % outputs.shape[1]]
        design = np.column_stack([design, *(form(column, len(sample)) for form in forms)])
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
    """With the penalty chosen by leave-one-out."""

    def __init__(self, rows: Array, wanted: Array) -> None:
        rows, self._wanted = (each - each.mean(axis=0) for each in (rows, wanted))
        variances, axes = principal_axes(rows.astype(np.float64))
        self._axes, sizes = axes.astype(np.float32), (len(rows) * variances).astype(np.float32)
        self._along = rows @ self._axes
        self._squares = np.square(self._along)
        inverses = [1 / (sizes + np.float32(each * sizes[0] + 1e-30)) for each in _PENALTIES]
        # Nearer to interpolation, leaving a row out divides by rounding errors.
        usable = [each for each in inverses if sizes @ each < 0.98 * len(rows)]
        # A random sketch of the columns chooses, at a fraction of the cost.
        sketch = np.random.default_rng(0).standard_normal((wanted.shape[1], 16), np.float32)
        sketch = self._wanted @ sketch
        errors = [float(np.square(self._fit(each, sketch)[1]).sum()) for each in usable]
        self.error, self._inverse = min(errors), usable[int(np.argmin(errors))]

    def _fit(self, inverse: Array, wanted: Array) -> tuple[Array, Array]:
        slopes = inverse[:, None] * (self._along.T @ wanted)
        spare = np.maximum(1 - 1 / len(wanted) - self._squares @ inverse, 1e-3)
        return slopes, (wanted - self._along @ slopes) / spare[:, None]

    def slopes_and_misses(self) -> tuple[Array, Array]:
        """The misses are of each row when it is left out."""
        slopes, misses = self._fit(self._inverse, self._wanted)
        return self._axes @ slopes, misses
