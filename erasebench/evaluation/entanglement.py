"""Warn when the task goes with the concept, since an eraser then takes both."""

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.evaluation.stages import Stages
from erasebench.text.wording import listed

_LEAST_CORRELATION = 0.2
_ROWS = 5000
# Beyond chance, which explains 1/n for each predictor.
_DEVIATIONS = 4


def entanglement_warnings(stages: Stages) -> list[str]:
    """By the training rows, from which an eraser learns what to remove."""
    cell, concept, task = stages.cell, stages.loaded.concept, stages.loaded.data.task
    if task is None or cell.finding:
        return []
    rows = stages.split.train[task.known[stages.split.train]][:_ROWS]
    name, keepers = cell.concept, cell.settings.task_keepers
    shares = (_explained(a[rows], b[rows]) for a, b in ((concept, task), (task, concept)))
    if (correlation := max(shares) ** 0.5) < _LEAST_CORRELATION:
        return []
    advice = f" These erasers are made to avoid that: {listed(keepers)}." if keepers else ""
    return [
        f"The task goes with {name} (correlation {correlation:.2f}), so removing {name} will take "
        f"some of the task too.{advice}"
    ]


def _explained(target: Concept, by: Concept) -> float:
    """The adjusted R² of a regression, in which classes are indicators; 0 if chance reaches it."""
    count, predictors = len(by), _width(by)
    if count < predictors + 3 or _width(target) > count**0.5:  # Such labels are ids.
        return 0.0
    Y = _centred(target)
    if by.kind == "categorical":
        fitted = pd.DataFrame(Y).groupby(by.values).transform("mean").to_numpy()
    else:
        fitted = (X := _centred(by)) @ np.linalg.lstsq(X, Y)[0]
    share = np.square(fitted).sum() / (np.square(Y).sum() or np.inf)
    excess = share - predictors / (count - 1)
    is_real = excess > _DEVIATIONS * (2 * predictors / max(_width(target), 1)) ** 0.5 / count
    return float(excess / (1 - predictors / (count - 1))) if is_real else 0.0


def _width(labels: Concept) -> int:
    is_classes = labels.kind == "categorical"
    return len(np.unique(labels.values)) - 1 if is_classes else len(labels.dimensions) or 1


def _centred(labels: Concept) -> Array:
    if labels.kind == "categorical":
        indicators = labels.values[:, None] == np.unique(labels.values)
        return np.asarray(indicators - indicators.mean(axis=0))
    values = labels.values.reshape(len(labels), -1)
    return np.asarray((values - values.mean(axis=0)) / values.std(axis=0).clip(1e-300))
