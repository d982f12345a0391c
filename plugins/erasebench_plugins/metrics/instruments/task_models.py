"""Four models that learn a task from vectors, each of which suits another sort of output.

Each is a function from a `Problem` to a matrix of predictions, with a row for each query. For a
categorical task its columns are the probabilities of the labels. For a numeric one they are the
standardised numbers. Every row counts the same, however rare its label is.
"""

import math
import warnings
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from torch.nn import functional

from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

# Logistic regression's C is this, divided by the number of columns. The prior variance of a row's
# log-odds is then the same at any width.
_PRIOR_VARIANCE = 4.0
_LOGISTIC_STEPS = 200
_RIDGE_PENALTIES = np.logspace(-2, 5, 8)

_HIDDEN_UNITS = 128
_BATCH_SIZE = 256
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_STEPS_PER_CHECK = 40
_MOST_CHECKS = 75
# Training stops after this many checks in a row, none of which lowered the loss by this much.
_PATIENCE = 5
_LEAST_PROGRESS = 1e-3

_MOST_BOOSTING_ROUNDS = 200


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Standardised rows to learn from, and rows to predict."""

    train: Array
    #: For each train row: the code of its label, counted from 0 without gaps, or a row of numbers.
    targets: Array
    #: The rows to predict. The validation rows come first.
    queries: Array
    validation_targets: Array
    seed: int
    device: str

    @property
    def has_labels(self) -> bool:
        """Whether the task is categorical."""
        return self.targets.ndim == 1

    @property
    def n_outputs(self) -> int:
        """The number of columns that a model predicts."""
        return int(self.targets.max()) + 1 if self.has_labels else int(self.targets.shape[1])

    @property
    def validation(self) -> Array:
        """The queries whose targets are known."""
        return self.queries[: len(self.validation_targets)]


def predict_by_table(problem: Problem) -> Array:
    """Predict the mean target of the train rows that equal the query, or else that of all.

    This is the best model of an output that has only a few distinct values.
    """
    targets = pd.DataFrame(problem.targets)
    if problem.has_labels:
        targets = pd.get_dummies(problem.targets, dtype=np.float32)
    means = targets.groupby(row_hashes(problem.train)).mean()
    return np.asarray(means.reindex(row_hashes(problem.queries)).fillna(targets.mean()))


def row_hashes(rows: Array) -> Array:
    """Return a number for each row, which is the same for equal rows."""
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(rows), index=False))


def predict_linearly(problem: Problem) -> Array:
    """Predict by logistic regression, or by ridge regression."""
    if not problem.has_labels:
        ridge = RidgeCV(_RIDGE_PENALTIES).fit(problem.train.astype(np.float64), problem.targets)
        return np.asarray(ridge.predict(problem.queries)).reshape(len(problem.queries), -1)
    width = problem.train.shape[1]
    model = LogisticRegression(C=_PRIOR_VARIANCE / width, max_iter=_LOGISTIC_STEPS)
    with warnings.catch_warnings():
        # The validation rows judge a fit that stopped short.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(problem.train, problem.targets)
    return np.asarray(model.predict_proba(problem.queries))


def predict_by_network(problem: Problem) -> Array:
    """Predict by a network with one hidden layer, as it was when its validation loss was lowest."""
    device = problem.device
    inputs = training.as_tensor(problem.train, device)
    targets = training.as_tensor(problem.targets, device)
    validation_inputs = training.as_tensor(problem.validation, device)
    validation_targets = training.as_tensor(problem.validation_targets, device)
    loss_of = functional.cross_entropy if problem.has_labels else functional.mse_loss

    with training.torch_seed(problem.seed, device):
        network = training.mlp([inputs.shape[1], _HIDDEN_UNITS, problem.n_outputs]).to(device)
        optimiser = torch.optim.AdamW(
            network.parameters(), lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY
        )
        batches = training.random_batches(len(inputs), _BATCH_SIZE)
        best_network = training.frozen_copy(network)
        best_loss = math.inf
        checks_without_progress = 0
        for _ in range(_MOST_CHECKS):
            for batch in islice(batches, _STEPS_PER_CHECK):
                training.gradient_step(optimiser, loss_of(network(inputs[batch]), targets[batch]))
            with torch.no_grad():
                loss = loss_of(network(validation_inputs), validation_targets).item()
            if loss < best_loss - _LEAST_PROGRESS:
                best_network = training.frozen_copy(network)
                best_loss = loss
                checks_without_progress = 0
            else:
                checks_without_progress += 1
            if checks_without_progress == _PATIENCE:
                break

    outputs = torch.from_numpy(training.run_network(best_network, problem.queries, device))
    return (outputs.softmax(dim=1) if problem.has_labels else outputs).numpy()


def predict_by_boosting(problem: Problem) -> Array:
    """Predict by gradient-boosted trees, which grow until the validation rows stop improving."""
    settings = {
        "max_iter": _MOST_BOOSTING_ROUNDS,
        "early_stopping": True,
        "tol": _LEAST_PROGRESS / 10,
        "random_state": problem.seed,
    }
    if problem.has_labels:
        classifier = HistGradientBoostingClassifier(**settings).fit(
            problem.train,
            problem.targets,
            X_val=problem.validation,
            y_val=problem.validation_targets,
        )
        return np.asarray(classifier.predict_proba(problem.queries))
    columns = []
    for targets, validation_targets in zip(
        problem.targets.T, problem.validation_targets.T, strict=True
    ):
        regressor = HistGradientBoostingRegressor(**settings).fit(
            problem.train, targets, X_val=problem.validation, y_val=validation_targets
        )
        columns.append(regressor.predict(problem.queries))
    return np.column_stack(columns)
