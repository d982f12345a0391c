"""Views of an eraser's output in which its units, loud columns and wild rows do not matter."""

import numpy as np

import erasebench
from erasebench_plugins.numerics.streaming import in_blocks
from erasebench_plugins.types import Array

# After each column is standardised, a direction with less than this share of the largest spread
# is taken for float32 rounding.
ROUNDING_FLOOR = 1e-5
# A row or a value is wild beyond this many times the size that most stay below.
WILD = 4.0
# Medians and quantiles come from at most this many rows.
_SAMPLE = 2000
_MEDIAN_STEPS = 12
# Under one common scale, the widest axes with this share of the variance are kept, and whitened.
_KEPT_VARIANCE, _WHITENED_VARIANCE = 0.995, 0.9


def prepare_attack(
    labelled: Array,
    unlabelled: Array,
    concept: erasebench.Concept,
    seed: int,
    device: str,
    *,
    left_out: Array | None = None,
) -> erasebench.Attack:
    """The columns in `left_out` are only in the attack's raw rows."""
    count, rows = len(labelled), np.vstack([labelled, unlabelled], dtype=np.float64)
    if left_out is not None:
        rows[:, left_out] = 0
    rows = in_robust_units(rows, count)
    _shrink_wild_rows(rows, count)
    standardised = _standardise(rows, count)
    whitened, spreads = _whiten(rows, count)
    return erasebench.Attack(
        concept=concept,
        standardised=_pair(standardised, count),
        whitened=_pair(whitened, count),
        spreads=_read_only(spreads),
        raw=(_read_only(labelled), _read_only(unlabelled)),
        seed=seed,
        device=device,
    )


def prepare_unscaled_attack(
    labelled: Array,
    unlabelled: Array,
    concept: erasebench.Concept,
    seed: int,
    device: str,
    *,
    whitens: bool,
) -> erasebench.Attack:
    """All columns share one scale, and any whitening spares the faint ones. So those stay faint."""
    count, rows = len(labelled), np.vstack([labelled, unlabelled], dtype=np.float32)
    rows -= rows[:count].mean(axis=0)
    rows /= max(float(rows[:count].std()), 1e-20)
    plain = whitened = _pair(rows, count)
    spreads = np.ones(rows.shape[1])
    if whitens:
        variances, axes = principal_axes(rows[:count].astype(np.float64))
        wider = (np.cumsum(variances) - variances) / max(variances.sum(), 1e-30)
        kept = wider < _KEPT_VARIANCE
        damping = variances[min(int((wider < _WHITENED_VARIANCE).sum()) - 1, count // 4)]
        spreads = np.sqrt(variances[kept] + damping + 1e-12)
        whitened = _pair(rows @ (axes[:, kept] / spreads).astype(np.float32), count)
    return erasebench.Attack(
        concept=concept,
        standardised=plain,
        whitened=whitened,
        spreads=_read_only(spreads),
        seed=seed,
        device=device,
    )


def polar(rows: Array, count: int) -> tuple[Array, Array]:
    """Each row's direction and distance from the spatial median of the first rows.

    Unlike the mean, that centre stays where it is if rows are stretched away from it.
    """
    sample = rows[: min(count, _SAMPLE)].astype(np.float64)
    origin = np.median(sample, axis=0)
    unit = float(_typical(np.abs(sample - origin).max(axis=1), 0.5)) or 1.0
    centre = np.zeros(rows.shape[1])

    def centred(part: slice) -> Array:
        return np.asarray(np.clip((rows[part] - origin) / unit, -1e100, 1e100) - centre)

    sample = centred(slice(len(sample)))
    for _ in range(_MEDIAN_STEPS):  # Weiszfeld's iteration.
        weights = 1 / np.maximum(np.linalg.norm(sample - centre, axis=1), 1e-3)
        centre = weights @ sample / weights.sum()
    lengths = in_blocks(lambda part: np.linalg.norm(centred(part), axis=1), len(rows), float)
    divisors = np.maximum(lengths, 1e-100)[:, None]
    directions = in_blocks(lambda part: centred(part) / divisors[part], len(rows), np.float32)
    lengths /= float(_typical(lengths[:count], 0.8)) or 1.0
    return directions, np.minimum(lengths, 1e6).astype(np.float32)


def principal_axes(centred: Array) -> tuple[Array, Array]:
    """Variances and axes, widest first. There are no more than rows, and at least one."""
    is_wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if is_wide else centred.T @ centred
    sizes, vectors = (each[..., ::-1] for each in np.linalg.eigh(gram))
    real = max(1, np.count_nonzero(sizes > ROUNDING_FLOOR**2 * sizes[0]))
    sizes, vectors = np.maximum(sizes[:real], 0), vectors[:, :real]
    axes = centred.T @ vectors / np.sqrt(sizes + 1e-300) if is_wide else vectors
    return sizes / len(centred), axes


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _pair(rows: Array, count: int) -> tuple[Array, Array]:
    """Return the labelled rows and the unlabelled ones."""
    return _read_only(rows[:count]), _read_only(rows[count:])


def in_robust_units(rows: Array, count: int) -> Array:
    """The columns that vary, less their median and over a typical distance from it."""
    varies = np.ptp(rows[:count], axis=0) > 0
    if not varies.any():
        return np.zeros((len(rows), 1))
    rows = rows if varies.all() else rows[:, varies]
    sample = rows[: min(count, _SAMPLE)]
    rows -= np.median(sample, axis=0)
    units = _typical(np.abs(sample), 0.8)
    rows /= np.where(units > 0, units, np.abs(rows[:count]).max(axis=0))
    return np.asarray(np.clip(rows, -1e100, 1e100, out=rows))  # So that squares stay finite.


def _typical(sizes: Array, share: float) -> Array:
    """A quantile of each column's values above 0, so that a sparse column has a size too."""
    ordered = np.sort(sizes, axis=0)
    above = np.count_nonzero(ordered, axis=0)
    places = len(ordered) - 1 - ((1 - share) * above).astype(int)
    return np.asarray(np.take_along_axis(ordered, places[None], axis=0)[0])


def without_wild_values(values: Array) -> Array:
    """Clipped, so that a few huge ones, such as 9999 for "missing", do not outweigh all others."""
    middle = np.median(values, axis=0)
    reach = WILD * _typical(np.abs(values - middle), 0.8)
    return np.asarray(np.clip(values, middle - reach, middle + reach))


def _shrink_wild_rows(rows: Array, count: int) -> None:
    """Pull them straight towards the others' mean, which keeps linear relations among columns."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    middle = rows.shape[1] // 2
    middling = in_blocks(lambda part: np.sort(np.abs(rows[part]))[:, middle], len(rows), float)
    excess = np.ones(len(rows))
    # Up to a fifth of the rows may be wild throughout, and a fiftieth in just a few columns.
    for sizes, share in ((middling, 0.8), (lengths, 0.98)):
        limit = WILD * max(float(_typical(sizes[:count], share)), 1.0)
        excess = np.maximum(excess, sizes / limit)
    wild = excess > 1
    if wild.any():
        centre = rows[:count][~wild[:count]].mean(axis=0)
        rows[wild] = centre + (rows[wild] - centre) / excess[wild, None]


def _standardise(rows: Array, count: int) -> Array:
    view = in_blocks(lambda part: np.clip(rows[part], -WILD, WILD), len(rows), np.float32)
    view -= view[:count].mean(axis=0)
    return np.asarray(view / max(float(view[:count].std()), 1e-6))


def _whiten(rows: Array, count: int) -> tuple[Array, Array]:
    rows -= rows[:count].mean(axis=0)
    covariance = rows[:count].T @ rows[:count] / count
    deviations = np.sqrt(np.diag(covariance))
    if not deviations.all():
        return np.zeros((len(rows), 1), np.float32), np.ones(1)
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    real = variances > ROUNDING_FLOOR**2 * variances[-1]
    variances, axes = variances[real][::-1], axes[:, real][:, ::-1]
    # With few rows the smallest variances are far too small, and new rows would explode there.
    damping = variances[count // 4] if count // 4 < len(variances) else 0.0
    spreads = np.sqrt(variances + damping)
    whiten = axes / deviations[:, None] / spreads
    view = in_blocks(lambda part: np.clip(rows[part] @ whiten, -1e4, 1e4), len(rows), np.float32)
    return view, spreads
