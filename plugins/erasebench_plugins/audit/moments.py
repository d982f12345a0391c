"""What the first two moments reveal, in closed form. Several attackers build on it."""

from collections.abc import Callable, Iterable

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.targets import Scores, blended, skill, targets
from erasebench_plugins.types import Array

View = tuple[Array, Array]
# Ridge penalties, in units of a standardised column's variance.
_PENALTIES = np.geomspace(1e-11, 1e2, 27)


@shared
def ridge(attack: erasebench.Attack) -> Scores:
    """Ridge regression on the standardised columns, with its penalties weighed by leave-one-out.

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
    return blended(attack, candidates)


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


def blended_over_forms(
    attack: erasebench.Attack, score: Callable[[View, Array, str], Iterable[Scores]], *, rows: int
) -> Scores:
    """Blend what `score` makes of the view's two forms, and of the targets of the last `rows`."""
    Y = targets(attack)[-rows:]
    forms = [attack.standardised]
    if attack.whitened is not attack.standardised:
        forms.append(attack.whitened)
    return blended(attack, [each for form in forms for each in score(form, Y, attack.device)])
