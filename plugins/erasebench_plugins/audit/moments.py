"""What the first two moments reveal, in closed form. Several attackers build on it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.targets import Scores, best_of, correlations, skill, targets
from erasebench_plugins.types import Array

View = tuple[Array, Array]
# Ridge penalties, in units of a standardised column's variance.
_PENALTIES = np.geomspace(1e-11, 1e2, 27)
# So many rows choose the view in a second round.
_CHOOSING_ROWS = 1000


@shared
def ridge(attack: erasebench.Attack) -> Scores:
    """Ridge regression on the standardised columns, with the penalty chosen by leave-one-out.

    The whitened columns are uncorrelated, so each penalty only rescales them.
    """
    (known, unknown), Y = attack.whitened, targets(attack)
    squares, moments = np.square(known), known.T @ Y
    sizes = squares.sum(axis=0, dtype=np.float64)
    candidates = []
    for penalty in _PENALTIES:
        inverse = (1 / (sizes + len(known) * penalty / attack.spreads**2)).astype(np.float32)
        slopes, leverage = inverse[:, None] * moments, (squares @ inverse)[:, None]
        if leverage.mean() < 0.9:  # Nearer to 1, leaving a row out divides by rounding errors.
            left_out = (known @ slopes - leverage * Y) / np.maximum(1 - leverage, 0.02)
            candidates.append(Scores(left_out, unknown @ slopes))
    return best_of(attack, candidates)


@shared
def second_moments(attack: erasebench.Attack) -> tuple[Scores, Scores]:
    """In each view, xᵀMx for M = Σ y xxᵀ over rows of unit length. A row leaves its own out."""
    Y = targets(attack)
    return _quadratic_form(attack.standardised, Y), _quadratic_form(attack.whitened, Y)


def _quadratic_form(view: View, Y: Array) -> Scores:
    known, unknown = (each / np.maximum(_lengths(each), 1e-20) for each in view)
    rows = np.vstack([known, unknown])
    forms = np.empty((len(rows), Y.shape[1]), np.float32)
    for column, y in enumerate(Y.T):
        forms[:, column] = np.einsum("ij,ij->i", rows @ ((known.T * y) @ known), rows)
    return Scores(forms[: len(known)] - Y * _lengths(known) ** 4, forms[len(known) :])


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None])


@shared
def summary(attack: erasebench.Attack) -> View:
    """A few standardised features: the rows' lengths, and the closed-form scores that work."""
    count = len(attack.concept)
    known, unknown = map(_lengths, attack.whitened)
    # A row shaped the covariance that measures it, so it looks shorter than a new row would.
    known = known / np.sqrt(np.maximum(1 - np.square(known) / count, 0.05))
    lengths = np.hstack([np.vstack([*map(_lengths, attack.standardised)]), np.r_[known, unknown]])
    lengths = np.minimum(lengths, np.quantile(lengths[:count], 0.998, axis=0))
    features = [lengths, np.square(lengths)]
    for scores in (ridge(attack), *second_moments(attack)):
        # Where an eraser cancelled a moment on these rows, the left-out score is minus the label.
        features.append(np.vstack(scores)[:, skill(attack, scores) > 0])
    stacked = np.hstack(features, dtype=np.float64)
    stacked -= stacked[:count].mean(axis=0)
    stacked /= np.maximum(stacked[:count].std(axis=0), 1e-20)
    stacked = np.clip(stacked, -8, 8).astype(np.float32)
    return stacked[:count], stacked[count:]


def best_over_views(
    attack: erasebench.Attack,
    score: Callable[[View, Array, str], Iterable[Scores]],
    *,
    rows: int,
    both_views: bool,
) -> Scores:
    """The best that `score` makes of a promising view and the targets of the last `rows`."""
    Y = targets(attack)[-rows:]
    views = promising_views(attack, both=both_views)
    candidates = [each for view in views for each in score(view, Y, attack.device)]
    return best_of(attack, candidates)


def promising_views(attack: erasebench.Attack, *, both: bool) -> list[View]:
    """Both views, or one: the whitened, unless moments show more of the concept in the other."""
    views = [attack.standardised, attack.whitened]
    if both:
        return views
    standardised, whitened = promises(_last_rows(attack) if attack.many_rows else attack)
    # With many rows, whitening mostly costs more than it shows.
    return [views[int(whitened >= (1.5 if attack.many_rows else 1) * standardised)]]


@shared
def _last_rows(attack: erasebench.Attack) -> erasebench.Attack:
    rows = slice(-_CHOOSING_ROWS, None)
    first, second = ((e[rows], e[:0]) for e, _ in (attack.standardised, attack.whitened))
    return replace(attack, concept=attack.concept[rows], standardised=first, whitened=second)


@shared
def promises(attack: erasebench.Attack) -> list[float]:
    """For each view, how much of the concept its first two moments show."""
    views, Y, promise = (attack.standardised, attack.whitened), targets(attack), []
    for (known, _), second in zip(views, second_moments(attack), strict=True):
        first = known @ (known.T @ Y) - Y * np.square(_lengths(known))
        skills = np.maximum([correlations(first, Y), skill(attack, second)], 0)
        promise.append(np.square(skills).sum())
    return promise
