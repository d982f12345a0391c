"""Where an average hides leakage: in one class, or in the rows that an attacker is sure of."""

import numpy as np
from scipy.special import softmax

import erasebench
from erasebench_plugins.audit.attempts import (
    FEWEST_ROWS,
    FLOOR_QUANTILE,
    Attempt,
    Guessed,
    shuffles,
)
from erasebench_plugins.audit.pool import pooled_concept
from erasebench_plugins.audit.scoring import oriented
from erasebench_plugins.types import Array

_SURE_SHARE = 0.1


def by_class(
    evaluation: erasebench.Evaluation, attempts: list[Attempt], winner: Attempt
) -> dict[str, erasebench.Estimate]:
    """Each class against the rest. On noise, all stay under their floors 99 times in 100."""
    names, truth = pooled_concept(evaluation).classes, winner.test.truth
    count = len(names)

    marks = np.array([_marks(each.test, count) for each in attempts])
    totals, codes = marks.sum(axis=1), np.arange(count)
    gaps = _gaps(truth, marks)
    best = np.abs(gaps).argmax(axis=0)

    # Luck reaches further in a small class, so it is measured in each class's own standard errors.
    sizes = np.bincount(truth, minlength=count)
    errors = np.sqrt(1 / np.maximum(sizes, 1) + 1 / np.maximum(len(truth) - sizes, 1))
    orders = shuffles(len(truth), evaluation.test.groups, evaluation.seed)
    lucky = [np.abs(_gaps(truth[each], marks, totals) / errors).max() for each in orders]
    floors = np.minimum(errors * np.quantile(lucky, FLOOR_QUANTILE), 1)

    chosen = marks[best, :, codes].T[None]
    draws = np.array([_gaps(truth[rows], chosen[:, rows])[0] for rows in evaluation.resamples()])
    draws, values = draws * np.sign(gaps[best, codes]), np.abs(gaps[best, codes])
    return {
        str(name): erasebench.Estimate(values[code], draws=[*draws[:, code]], floor=floors[code])
        for name in evaluation.test.concept.classes
        if name in names and sizes[code := names.index(name)]
    }


def _marks(found: Guessed, count: int) -> Array:
    """For each row and class, whether the row looks more like that class than like the rest."""
    if found.odds is None:
        return np.asarray(found.guessed[:, None] == np.arange(count))
    likelihoods = softmax(found.odds, axis=1)
    return np.asarray(likelihoods > likelihoods.mean(axis=1, keepdims=True))


def _gaps(truth: Array, marks: Array, totals: Array | None = None) -> Array:
    """For each attempt and class: how often its rows are marked, less how often the others are."""
    count = marks.shape[2]
    sizes, own = np.bincount(truth, minlength=count), marks[:, np.arange(len(truth)), truth]
    hits = np.array([np.bincount(truth, each, count) for each in own])
    others = (marks.sum(axis=1) if totals is None else totals) - hits
    gaps = hits / np.maximum(sizes, 1) - others / np.maximum(len(truth) - sizes, 1)
    return np.asarray(gaps * ((sizes > 0) & (sizes < len(truth))))


def surest(
    evaluation: erasebench.Evaluation, attempts: list[Attempt], winner: Attempt
) -> dict[str, erasebench.Estimate]:
    """How often an attacker is right: on all rows, on the tenth where it is surest, and by chance.

    Classes weigh equally. A number is right if it lies on the right side of the median.
    """
    telling = [e for e in attempts if e.test.odds is not None or e.test.truth.dtype.kind == "f"]
    telling = [each for each in telling if each.dimension == winner.dimension]
    # The best of many on so few rows would be mostly luck.
    most = max((each.rows for each in telling), default=0)
    telling = [each for each in telling if each.rows == most or each is winner]
    if len(winner.guessed) * _SURE_SHARE < FEWEST_ROWS or not telling:
        return {}
    sided = [_sides(each.test) for each in telling]
    truth, guessed, sure = max(sided, key=lambda each: _accuracy(*each))
    orders = shuffles(len(truth), evaluation.test.groups, evaluation.seed)
    lucky = [_best_accuracy(truth[order], sided) for order in orders]
    draws = evaluation.bootstrap(lambda rows: _accuracy(truth[rows], guessed[rows], sure[rows]))
    floor = float(np.quantile(lucky, FLOOR_QUANTILE))
    return {
        "surest": erasebench.Estimate(_accuracy(truth, guessed, sure), draws=draws, floor=floor),
        "all": erasebench.Estimate(_accuracy(*_sides(winner.test)[:2], np.ones_like(sure))),
        "chance": erasebench.Estimate(1 / len(np.unique(truth))),
    }


def _sides(found: Guessed) -> tuple[Array, Array, Array]:
    """The truth and the guesses as classes, and which rows are the surest."""
    truth, guessed = found.truth, oriented(found.truth, found.guessed)
    if truth.dtype.kind == "f":
        middle = np.median(truth)
        truth = (truth > middle if (truth > middle).any() else truth >= middle).astype(int)
        # By rank, so that the surest rows come from both sides.
        ranks = np.argsort(np.argsort(guessed, kind="stable")) / len(truth) - (1 - truth.mean())
        guessed = (ranks >= 0).astype(int)
        sureness = np.abs(ranks) / np.maximum(
            np.where(guessed, truth.mean(), 1 - truth.mean()), 1e-9
        )
    elif found.odds is None:
        sureness = np.zeros(len(truth))
    else:
        sureness = np.diff(np.sort(found.odds, axis=1)[:, -2:])[:, 0]
    sure = np.zeros(len(truth), bool)
    sure[np.argsort(-sureness, kind="stable")[: round(_SURE_SHARE * len(truth))]] = True
    return truth, guessed, sure


def _best_accuracy(truth: Array, sided: list[tuple[Array, Array, Array]]) -> float:
    """Real guesses were flipped if that suited them, so with two sides luck gets to flip too."""
    accuracies = [_accuracy(truth, guessed, sure) for _, guessed, sure in sided]
    return max(max(accuracies), 1 - min(accuracies) if truth.max() == 1 else 0)


def _accuracy(truth: Array, guessed: Array, counted: Array) -> float:
    weights = (1 / np.bincount(truth).clip(1))[truth[counted]]
    return float(weights @ (truth[counted] == guessed[counted]) / max(weights.sum(), 1e-30))
