"""Warn when the task correlates with the concept, since an eraser then removes some of both.

The task is what downstream models predict from the vectors, such as a profession.
"""

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.evaluation.stages import Stages
from erasebench.text.wording import format_list

_LEAST_CORRELATION = 0.2
_MOST_ROWS = 5000
# By chance, each predictor explains 1/n of the variance of n rows. A larger share counts as real
# only if it lies this many standard deviations above that chance level.
_DEVIATIONS = 4


def entanglement_warnings(stages: Stages) -> list[str]:
    """Return a warning if the task correlates with the concept in the train rows, or else none.

    The train rows decide, because an eraser learns from them what to remove. `stages` holds the
    data, its split and the run's settings.
    """
    task = stages.loaded.data.task
    if task is None:
        return []
    train = stages.split.train
    rows = train[task.known[train]][:_MOST_ROWS]
    concept = stages.loaded.concept[rows]
    task = task[rows]
    r_squared = max(_explained_share(concept, by=task), _explained_share(task, by=concept))
    correlation = r_squared**0.5
    if correlation < _LEAST_CORRELATION:
        return []

    concept_name = stages.cell.concept
    warning = (
        f"The task goes with {concept_name} (correlation {correlation:.2f}), so removing "
        f"{concept_name} will take some of the task too."
    )
    task_keepers = stages.cell.settings.task_keepers
    if task_keepers:
        warning += f" These erasers are made to avoid that: {format_list(task_keepers)}."
    return [warning]


def _explained_share(target: Concept, by: Concept) -> float:
    """Return the adjusted R² of regressing `target` on `by`, or 0 if chance can explain it.

    Both hold labels of the same rows. Classes enter the regression as indicator columns.
    """
    n_rows = len(by)
    n_predictors = _degrees_of_freedom(by)
    n_targets = _degrees_of_freedom(target)
    # Labels with this many classes are ids, and say nothing about each other.
    if n_rows < n_predictors + 3 or n_targets > n_rows**0.5:
        return 0.0

    Y = _centred_columns(target)
    if by.kind == "categorical":
        fitted = pd.DataFrame(Y).groupby(by.values).transform("mean").to_numpy()
    else:
        X = _centred_columns(by)
        fitted = X @ np.linalg.lstsq(X, Y)[0]
    r_squared = np.square(fitted).sum() / (np.square(Y).sum() or np.inf)

    chance = n_predictors / (n_rows - 1)
    excess = r_squared - chance
    # For unrelated labels, R² has a standard deviation of about sqrt(2 * predictors / targets) / n.
    threshold = _DEVIATIONS * (2 * n_predictors / max(n_targets, 1)) ** 0.5 / n_rows
    if excess > threshold:
        return float(excess / (1 - chance))
    return 0.0


def _degrees_of_freedom(labels: Concept) -> int:
    """Return the number of independent columns that the labels make in a regression."""
    if labels.kind == "categorical":
        return len(np.unique(labels.values)) - 1
    return len(labels.dimensions) or 1


def _centred_columns(labels: Concept) -> Array:
    """Return the labels as a matrix: centred indicators of classes, or standardised numbers."""
    if labels.kind == "categorical":
        indicators = labels.values[:, None] == np.unique(labels.values)
        return np.asarray(indicators - indicators.mean(axis=0))
    values = labels.values.reshape(len(labels), -1)
    return np.asarray((values - values.mean(axis=0)) / values.std(axis=0).clip(1e-300))
