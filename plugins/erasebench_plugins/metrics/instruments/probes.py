"""The KRaM paper's probes: scikit-learn MLPs, trained on the eraser's own rows."""

import warnings
from typing import Any
from weakref import WeakKeyDictionary

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.types import Array

CLASSIFIER_EPOCHS, REGRESSOR_EPOCHS = 20, 200
_task_predictions: WeakKeyDictionary[erasebench.Evaluation, Array] = WeakKeyDictionary()


def predict(
    evaluation: erasebench.Evaluation,
    labels: Array,
    *,
    epochs: int | None = None,
    standardise: bool = False,
    rows: Array | slice = slice(None),
) -> Array:
    """Train on these training rows, and predict the test rows. Integer labels are classes."""
    if evaluation.scales is not None and not standardise:
        raise erasebench.Undefined(
            "The input's columns differ much in scale, and the paper's probes do not train on such "
            "data. See leakage and task-score."
        )
    probe: Any = (
        MLPClassifier(max_iter=epochs or CLASSIFIER_EPOCHS, random_state=evaluation.seed)
        if labels.dtype.kind == "i"
        else MLPRegressor(max_iter=epochs or REGRESSOR_EPOCHS, random_state=evaluation.seed)
    )
    if standardise:
        probe = make_pipeline(StandardScaler(), probe)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping short is the protocol.
        probe.fit(evaluation.train.Z[rows], labels[rows])
    predictions: Array = probe.predict(evaluation.test.Z)
    return predictions


def task_outcomes(
    evaluation: erasebench.Evaluation,
) -> tuple[Array, erasebench.Concept, erasebench.Concept]:
    """Predictions, task and concept of the test rows that have a task label.

    One model serves all the task and fairness metrics of a cell.
    """
    train, test = evaluation.train.task, evaluation.test.task
    assert train is not None  # `needs` sees to that.
    assert test is not None
    if not (train.known.any() and test.known.any()):
        raise erasebench.Undefined("The training or the test rows have no task label.")
    if evaluation not in _task_predictions:
        _task_predictions[evaluation] = predict(evaluation, train.values, rows=train.known)
    known = test.known
    return _task_predictions[evaluation][known], test[known], evaluation.test.concept[known]


def per_dimension(concept: erasebench.Concept, values: list[float]) -> float | dict[str, float]:
    """One value for a continuous concept; for a vector, a value by dimension."""
    return dict(zip(concept.dimensions, values, strict=True)) if concept.dimensions else values[0]
