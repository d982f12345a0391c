"""The *downstream model*: what a user would get by training a model for the task on the output.

Several models learn the task from the erased train rows, and the validation rows choose among them
and their average. The test rows take no part. The accuracy, the error and the fairness gaps are all
measured on this one model's predictions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.audit.attributes import Part
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.metrics.instruments import task_models
from erasebench_plugins.metrics.instruments.task_models import Problem
from erasebench_plugins.types import Array

_FEWEST_ROWS = 8
# Labels beyond this many are more likely ids, and their probabilities would fill the memory.
_MOST_LABELS = 1000
# A table is tried if the train rows have at most this share of distinct rows.
_MOST_DISTINCT_SHARE = 0.1
# Boosting's time grows with the columns times the trees per round, and so has this limit. It is
# there for tables. On wide embeddings, the other models do as well.
_MOST_BOOSTING_WORK = 600
_WIDEST_BOOSTED = 256
# Below this many columns, a tree's time no longer falls.
_NARROWEST_TREE = 20
# Logistic regression's time grows with the labels. Beyond this many, the network is far quicker.
_MOST_LOGISTIC_LABELS = 100


class Downstream(NamedTuple):
    """What the downstream model predicts for all test rows, also those without a task label."""

    #: A code of the task's classes for each row, or a row of numbers in the task's units.
    predicted: Array
    #: What to predict without any vectors: the commonest label's code, or the mean numbers.
    blind_guess: Array
    #: The name of the model that the validation rows chose.
    model: str


@cached_per_object
def predict_downstream(evaluation: erasebench.Evaluation) -> Downstream:
    """Train the downstream model, once for each evaluation, and return its predictions.

    Raises:
        Undefined: if a split has too few rows with a task label, or the train rows have one label.
    """
    train_rows, train_task = _labelled_rows("train", evaluation.train, evaluation.spare)
    validation_rows, validation_task = _labelled_rows("validation", evaluation.holdout)
    _labelled_rows("test", evaluation.test)
    if not np.ptp(train_task, axis=0).any():
        raise erasebench.Undefined("The task is not measured, since all train rows have the same.")

    coding = _LabelCoding(train_task) if train_task.ndim == 1 else _NumberCoding(train_task)
    is_learnable = coding.is_learnable(validation_task)
    if not is_learnable.any():
        raise erasebench.Undefined(
            "The task is not measured, since no validation row has a label that a train row has."
        )
    queries = np.vstack([validation_rows[is_learnable], evaluation.test.Z])
    train_rows, queries = _standardise(train_rows, queries)
    problem = Problem(
        train=train_rows,
        targets=coding.encode(train_task),
        queries=queries,
        validation_targets=coding.encode(validation_task[is_learnable]),
        seed=evaluation.seed,
        device=evaluation.device,
    )

    outputs = {name: predict(problem) for name, predict in _models_for(problem).items()}
    outputs["average"] = np.mean(list(outputs.values()), axis=0)
    best = min(outputs, key=lambda name: _validation_loss(problem, outputs[name]))
    test_outputs = outputs[best][len(problem.validation_targets) :]
    return Downstream(coding.decode(test_outputs), coding.blind_guess, model=best)


def task_values(task: erasebench.Concept) -> Array:
    """Return a code for each row of a categorical task, and otherwise a row of numbers."""
    if task.kind == "continuous":
        return task.values[:, None]
    return task.values


def task_of(part: Part) -> erasebench.Concept:
    """Return the task of some rows, for a metric that has "task" in its `needs`."""
    task: erasebench.Concept | None = part.task
    assert task is not None
    return task


class _LabelCoding:
    """Numbers the labels that the train rows have from 0, without gaps."""

    def __init__(self, train_task: Array) -> None:
        self._codes, counts = np.unique(train_task, return_counts=True)
        if len(counts) > _MOST_LABELS:
            raise erasebench.Undefined(
                f"The task is not measured, since it has over {_MOST_LABELS:,} labels. Merge some."
            )
        self.blind_guess = self._codes[counts.argmax()]

    def is_learnable(self, task: Array) -> Array:
        """Return a mask of the rows whose label some train row has."""
        return np.isin(task, self._codes)

    def encode(self, task: Array) -> Array:
        """Return the models' number for each row's label."""
        return np.asarray(np.searchsorted(self._codes, task))

    def decode(self, probabilities: Array) -> Array:
        """Return the task's code of each row's likeliest label."""
        return np.asarray(self._codes[probabilities.argmax(axis=1)])


class _NumberCoding:
    """Standardises a numeric task, so that its units do not matter to the models."""

    def __init__(self, train_task: Array) -> None:
        self._scaler = StandardScaler().fit(train_task)
        self.blind_guess = self._scaler.mean_

    def is_learnable(self, task: Array) -> Array:
        """Return a mask of all rows, since any number can be predicted."""
        return np.ones(len(task), bool)

    def encode(self, task: Array) -> Array:
        """Return the standardised numbers."""
        return np.asarray(self._scaler.transform(task))

    def decode(self, outputs: Array) -> Array:
        """Return predictions in the task's own units."""
        return np.asarray(self._scaler.inverse_transform(outputs.astype(np.float64)))


def _labelled_rows(split_name: str, *parts: Part | None) -> tuple[Array, Array]:
    """Return the erased rows of these parts that have a task label, and those labels."""
    present = [part for part in parts if part is not None]
    rows = np.vstack([part.Z[task_of(part).known] for part in present])
    labels = np.concatenate([task_values(task_of(part))[task_of(part).known] for part in present])
    if len(rows) < _FEWEST_ROWS:
        raise erasebench.Undefined(
            f"The task is not measured: that takes {_FEWEST_ROWS} {split_name} rows with a task "
            f"label, and there are {len(rows)}."
        )
    return rows, labels


def _standardise(train_rows: Array, queries: Array) -> tuple[Array, Array]:
    """Return both sets of rows in float32, with each column in units of its spread in training.

    The queries are first clipped to the train rows' range, so that no model extrapolates.
    """
    queries = queries.clip(train_rows.min(axis=0), train_rows.max(axis=0)).astype(np.float64)
    scaler = StandardScaler(copy=False)
    train_rows = scaler.fit_transform(train_rows.astype(np.float64))
    return train_rows.astype(np.float32), scaler.transform(queries).astype(np.float32)


def _models_for(problem: Problem) -> dict[str, Callable[[Problem], Array]]:
    """Return the models that suit these rows and are quick on them, by name."""
    n_rows, width = problem.train.shape
    models: dict[str, Callable[[Problem], Array]] = {}
    if len(np.unique(task_models.row_hashes(problem.train))) <= _MOST_DISTINCT_SHARE * n_rows:
        models["table"] = task_models.predict_by_table
    if not problem.has_labels or problem.n_outputs <= _MOST_LOGISTIC_LABELS:
        models["linear"] = task_models.predict_linearly
    models["network"] = task_models.predict_by_network
    is_binary = problem.has_labels and problem.n_outputs == 2
    trees_per_round = 1 if is_binary else problem.n_outputs
    work = max(width, _NARROWEST_TREE) * trees_per_round
    if width <= _WIDEST_BOOSTED and work <= _MOST_BOOSTING_WORK:
        models["boosting"] = task_models.predict_by_boosting
    return models


def _validation_loss(problem: Problem, outputs: Array) -> float:
    """Return the squared error of a model's outputs on the validation rows, less a constant.

    For labels that is the Brier score. It chooses far more steadily than accuracy, in which close
    models differ by the luck of a few rows.
    """
    targets = problem.validation_targets
    outputs = outputs[: len(targets)]
    if problem.has_labels:
        probability_of_truth = outputs[np.arange(len(targets)), targets]
        return float((np.square(outputs).sum(axis=1) - 2 * probability_of_truth).mean())
    return float(np.square(outputs - targets).mean())
