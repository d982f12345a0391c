"""Measure how well a model that is retrained on the erased rows does the task, in plain terms.

All three metrics share one *downstream model*, which `instruments/downstream.py` trains.
"""

from collections.abc import Callable

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.downstream import (
    predict_downstream,
    task_of,
    task_values,
)
from erasebench_plugins.types import Array


class DownstreamAccuracy(erasebench.Metric):
    """The share of test rows whose task label a model gets right, if trained on the erased rows."""

    name = "downstream-accuracy"
    heading = "Task accuracy"
    higher_is_better = True
    number_format = ".1%"
    value_range = (0, 1)
    needs = ("task",)
    task_kinds = ("categorical",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the accuracy. Its floor is that of always guessing the commonest label."""
        return _estimate(evaluation, _accuracy)


class DownstreamR2(erasebench.Metric):
    """The share of a numeric task's variance that a model explains, if trained on the erased rows.

    For a task of several numbers, it is the mean of their shares.
    """

    name = "downstream-r2"
    heading = "Task R-squared"
    higher_is_better = True
    value_range = (-np.inf, 1)
    needs = ("task",)
    task_kinds = ("continuous", "vector")

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return R² on the test rows. Its floor is that of always guessing the train rows' mean."""
        task = task_of(evaluation.test)
        if task.known.any() and not np.ptp(task.values[task.known], axis=0).any():
            raise erasebench.Undefined("R-squared needs a task that varies in the test rows.")
        return _estimate(evaluation, _r_squared)


class DownstreamError(erasebench.Metric):
    """The root mean squared error, in the task's units, of a model trained on the erased rows."""

    name = "downstream-error"
    heading = "Task RMSE"
    higher_is_better = False
    number_format = ".4g"
    value_range = (0, np.inf)
    needs = ("task",)
    task_kinds = ("continuous", "vector")

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the error. Its floor is that of always guessing the train rows' mean."""
        return _estimate(evaluation, _root_mean_squared_error)


def _estimate(
    evaluation: erasebench.Evaluation, statistic: Callable[[Array, Array], float]
) -> erasebench.Estimate:
    """Return `statistic(truth, predicted)` on the test rows with a task label, and on resamples."""
    downstream = predict_downstream(evaluation)
    task = task_of(evaluation.test)
    truth = task_values(task)
    is_labelled = task.known
    value = statistic(truth[is_labelled], downstream.predicted[is_labelled])

    def statistic_on(rows: Array) -> float:
        """Return the statistic on those of `rows` that have a label, or on all if none has."""
        rows = rows[is_labelled[rows]]
        return statistic(truth[rows], downstream.predicted[rows]) if len(rows) else value

    return erasebench.Estimate(
        value,
        draws=evaluation.bootstrap(statistic_on),
        floor=statistic(truth[is_labelled], downstream.blind_guess),
        source=downstream.model,
    )


def _accuracy(truth: Array, predicted: Array) -> float:
    """Return the share of rows whose label is predicted."""
    return float((truth == predicted).mean())


def _r_squared(truth: Array, predicted: Array) -> float:
    """Return the mean R² of the columns that vary, or 0 if none does, as in a small resample."""
    varies = np.ptp(truth, axis=0) > 0
    if not varies.any():
        return 0.0
    errors = np.square(truth - predicted).mean(axis=0)
    return float(1 - (errors[varies] / truth.var(axis=0)[varies]).mean())


def _root_mean_squared_error(truth: Array, predicted: Array) -> float:
    """Return the root of the mean squared error, over all rows and columns."""
    return float(np.sqrt(np.square(truth - predicted).mean()))
