"""Rescale an eraser's output for attackers, so that its units and wild values do not matter.

An `Attack` holds labelled rows to learn from and unlabelled rows to guess, each both standardised
and whitened. Here the two sets are stacked, with the `n_labelled` labelled rows first. Every mean,
scale and axis is estimated from those first rows alone, and is then applied to all rows. A *wild*
value or row is an outlier, such as 9999 for "missing".
"""

from typing import NamedTuple

import numpy as np

import erasebench
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array

#: A row or a value is wild beyond this many times the size that most stay below.
WILD_FACTOR = 4.0
# A direction with less than this share of the largest spread is treated as a float32 rounding
# error.
_ROUNDING_FLOOR = 1e-5
# Medians and quantiles come from at most this many rows.
_MOST_SAMPLED_ROWS = 2000
_SPATIAL_MEDIAN_STEPS = 12
# If all columns share one scale, the widest axes are kept until they hold this share of variance.
_KEPT_VARIANCE = 0.995
# The widest axes that hold this share are whitened. The narrower axes stay fainter.
_WHITENED_VARIANCE = 0.9
# Values are clipped to this size, so that their squares stay finite.
_HUGE = 1e100


class PolarRows(NamedTuple):
    """Rows as their directions and distances from a centre, both in float32."""

    #: Rows of length 1.
    directions: Array
    #: The distances, scaled so that four fifths of the rows that gave the centre are below 1.
    lengths: Array


def prepare_attack(
    labelled: Array,
    unlabelled: Array,
    concept: erasebench.Concept,
    seed: int,
    device: str,
    *,
    ignored_columns: Array | None = None,
) -> erasebench.Attack:
    """Return an attack in which each column is scaled on its own, and wild rows are shrunk.

    `concept` labels the rows of `labelled`. The columns whose indices are in `ignored_columns`
    appear only in the attack's raw rows.
    """
    n_labelled = len(labelled)
    rows = np.vstack([labelled, unlabelled], dtype=np.float64)
    if ignored_columns is not None:
        rows[:, ignored_columns] = 0  # The next step drops constant columns.
    rows = scale_robustly(rows, n_labelled)
    _shrink_wild_rows(rows, n_labelled)
    standardised = _standardise(rows, n_labelled)
    whitened, spreads = _whiten(rows, n_labelled)
    return erasebench.Attack(
        concept=concept,
        standardised=_split_read_only(standardised, n_labelled),
        whitened=_split_read_only(whitened, n_labelled),
        spreads=_read_only(spreads),
        raw=(_read_only(labelled), _read_only(unlabelled)),
        seed=seed,
        device=device,
    )


def prepare_common_scale_attack(
    labelled: Array,
    unlabelled: Array,
    concept: erasebench.Concept,
    seed: int,
    device: str,
    *,
    whiten: bool,
) -> erasebench.Attack:
    """Return an attack in which all columns share one scale, so that faint columns stay faint.

    With `whiten`, the attack's whitened rows even out only the widest axes. Without it, they are
    the same object as its standardised rows. `concept` labels the rows of `labelled`.
    """
    n_labelled = len(labelled)
    rows = np.vstack([labelled, unlabelled], dtype=np.float32)
    rows -= rows[:n_labelled].mean(axis=0)
    rows /= max(float(rows[:n_labelled].std()), 1e-20)
    standardised = _split_read_only(rows, n_labelled)
    if whiten:
        variances, axes = principal_axes(rows[:n_labelled].astype(np.float64))
        share_of_wider_axes = (np.cumsum(variances) - variances) / max(variances.sum(), 1e-30)
        is_kept = share_of_wider_axes < _KEPT_VARIANCE
        # Adding the last whitened axis's variance to all keeps the narrower axes from growing.
        n_whitened = int((share_of_wider_axes < _WHITENED_VARIANCE).sum())
        # Axes beyond a quarter of the number of rows have unreliable variances, and are not used.
        damping = variances[min(n_whitened - 1, n_labelled // 4)]
        spreads = np.sqrt(variances[is_kept] + damping + 1e-12)
        whitening = (axes[:, is_kept] / spreads).astype(np.float32)
        whitened = _split_read_only(rows @ whitening, n_labelled)
    else:
        spreads = np.ones(rows.shape[1])
        whitened = standardised
    return erasebench.Attack(
        concept=concept,
        standardised=standardised,
        whitened=whitened,
        spreads=_read_only(spreads),
        seed=seed,
        device=device,
    )


def to_polar(rows: Array, n_reference: int) -> PolarRows:
    """Return each row's direction and distance from the spatial median of the first rows.

    The first `n_reference` rows fix that centre and the unit of distance. Unlike the mean, the
    spatial median does not move if an eraser stretches rows away from the centre.
    """
    sample = rows[: min(n_reference, _MOST_SAMPLED_ROWS)].astype(np.float64)
    origin = np.median(sample, axis=0)
    unit = float(_nonzero_quantile(np.abs(sample - origin).max(axis=1), share=0.5)) or 1.0

    def offsets(block: slice, centre: Array) -> Array:
        """Return a block of rows in the common unit, less a centre that is in that unit too."""
        return np.asarray(np.clip((rows[block] - origin) / unit, -_HUGE, _HUGE) - centre)

    centre = np.zeros(rows.shape[1])
    sample = offsets(slice(len(sample)), centre)
    for _ in range(_SPATIAL_MEDIAN_STEPS):  # Weiszfeld's iteration.
        weights = 1 / np.maximum(np.linalg.norm(sample - centre, axis=1), 1e-3)
        centre = weights @ sample / weights.sum()

    n_rows = len(rows)
    lengths = compute_in_blocks(
        lambda block: np.linalg.norm(offsets(block, centre), axis=1), n_rows, float
    )
    divisors = np.maximum(lengths, 1e-100)[:, None]
    directions = compute_in_blocks(
        lambda block: offsets(block, centre) / divisors[block], n_rows, np.float32
    )
    lengths /= float(_nonzero_quantile(lengths[:n_reference], share=0.8)) or 1.0
    return PolarRows(directions, np.minimum(lengths, 1e6).astype(np.float32))


def principal_axes(centred: Array) -> tuple[Array, Array]:
    """Return the variances along the principal axes of centred rows, and those axes as columns.

    The widest axis comes first. Axes that hold only rounding are dropped, but one is always kept.
    """
    is_wide = centred.shape[1] > len(centred)
    # The two products have the same nonzero eigenvalues, so take the smaller matrix.
    gram = centred @ centred.T if is_wide else centred.T @ centred
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues = eigenvalues[::-1]
    eigenvectors = eigenvectors[:, ::-1]
    n_axes = max(1, np.count_nonzero(eigenvalues > _ROUNDING_FLOOR**2 * eigenvalues[0]))
    eigenvalues = np.maximum(eigenvalues[:n_axes], 0)
    axes = eigenvectors[:, :n_axes]
    if is_wide:
        axes = centred.T @ axes / np.sqrt(eigenvalues + 1e-300)
    return eigenvalues / len(centred), axes


def scale_robustly(rows: Array, n_labelled: int) -> Array:
    """Return the columns that vary, less their median and divided by a typical distance from it.

    This may overwrite `rows`. If no column varies, the result is one column of zeros.
    """
    varies = np.ptp(rows[:n_labelled], axis=0) > 0
    if not varies.any():
        return np.zeros((len(rows), 1))
    if not varies.all():
        rows = rows[:, varies]
    sample = rows[: min(n_labelled, _MOST_SAMPLED_ROWS)]
    rows -= np.median(sample, axis=0)  # This centres `sample` too, which shares its memory.
    units = _nonzero_quantile(np.abs(sample), share=0.8)
    # A column may vary only outside the sample. Its largest value is then its unit.
    rows /= np.where(units > 0, units, np.abs(rows[:n_labelled]).max(axis=0))
    return np.asarray(np.clip(rows, -_HUGE, _HUGE, out=rows))


def clip_wild_values(values: Array) -> Array:
    """Return the values clipped to a few typical distances from the median of their column.

    A few huge values, such as 9999 for "missing", then cannot outweigh all the others.
    """
    median = np.median(values, axis=0)
    allowed_distance = WILD_FACTOR * _nonzero_quantile(np.abs(values - median), share=0.8)
    return np.asarray(np.clip(values, median - allowed_distance, median + allowed_distance))


def _nonzero_quantile(magnitudes: Array, share: float) -> Array:
    """Return a quantile of each column's values above 0, so that a sparse column has a size too."""
    ordered = np.sort(magnitudes, axis=0)
    n_nonzero = np.count_nonzero(ordered, axis=0)
    indices = len(ordered) - 1 - ((1 - share) * n_nonzero).astype(int)
    return np.asarray(np.take_along_axis(ordered, indices[None], axis=0)[0])


def _shrink_wild_rows(rows: Array, n_labelled: int) -> None:
    """Pull rows that are far larger than most towards the mean of the others, in place.

    A row moves along a straight line, which keeps any linear relations among the columns.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    middle = rows.shape[1] // 2
    median_magnitudes = compute_in_blocks(
        lambda block: np.sort(np.abs(rows[block]))[:, middle], len(rows), float
    )
    excess = np.ones(len(rows))  # The factor by which each row is too large, or 1.
    # Up to a fifth of the rows may be wild in most columns, and a fiftieth in just a few columns.
    for sizes, ordinary_share in ((median_magnitudes, 0.8), (lengths, 0.98)):
        limit = WILD_FACTOR * max(float(_nonzero_quantile(sizes[:n_labelled], ordinary_share)), 1.0)
        excess = np.maximum(excess, sizes / limit)
    is_wild = excess > 1
    if is_wild.any():
        centre = rows[:n_labelled][~is_wild[:n_labelled]].mean(axis=0)
        rows[is_wild] = centre + (rows[is_wild] - centre) / excess[is_wild, None]


def _standardise(rows: Array, n_labelled: int) -> Array:
    """Return robustly scaled rows in float32: clipped, centred, and of overall variance 1."""
    clipped = compute_in_blocks(
        lambda block: np.clip(rows[block], -WILD_FACTOR, WILD_FACTOR), len(rows), np.float32
    )
    clipped -= clipped[:n_labelled].mean(axis=0)
    return np.asarray(clipped / max(float(clipped[:n_labelled].std()), 1e-6))


def _whiten(rows: Array, n_labelled: int) -> tuple[Array, Array]:
    """Return the rows' whitened principal components in float32, and each component's divisor.

    The components are those of the correlation matrix, widest first. This centres `rows` in place.
    """
    rows -= rows[:n_labelled].mean(axis=0)
    covariance = rows[:n_labelled].T @ rows[:n_labelled] / n_labelled
    deviations = np.sqrt(np.diag(covariance))
    if not deviations.all():
        return np.zeros((len(rows), 1), np.float32), np.ones(1)
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    is_above_rounding = variances > _ROUNDING_FLOOR**2 * variances[-1]
    variances = variances[is_above_rounding][::-1]
    axes = axes[:, is_above_rounding][:, ::-1]
    # With few rows the smallest variances are far too small, and new rows would explode there.
    n_reliable = n_labelled // 4
    damping = variances[n_reliable] if n_reliable < len(variances) else 0.0
    spreads = np.sqrt(variances + damping)
    whitening = axes / deviations[:, None] / spreads
    whitened = compute_in_blocks(
        lambda block: np.clip(rows[block] @ whitening, -1e4, 1e4), len(rows), np.float32
    )
    return whitened, spreads


def _split_read_only(rows: Array, n_labelled: int) -> tuple[Array, Array]:
    """Return the labelled rows and the unlabelled rows, both read-only and without copying."""
    return _read_only(rows[:n_labelled]), _read_only(rows[n_labelled:])


def _read_only(array: Array) -> Array:
    """Return an array that shares the memory of the given one, but cannot be written to."""
    protected = array.view()
    protected.flags.writeable = False
    return protected
