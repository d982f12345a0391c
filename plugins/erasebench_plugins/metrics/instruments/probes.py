"""Train *probes*, which are scikit-learn MLPs, on the erased train rows.

"The paper" is the KRaM paper (Basu Roy Chowdhury et al. 2023), which measures erasure with them.
"""

import warnings
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.types import Array

CLASSIFIER_EPOCHS = 20
REGRESSOR_EPOCHS = 200


class TaskPredictions(NamedTuple):
    """The predicted task, the true task and the concept of the test rows that have a task label."""

    predicted: Array
    task: erasebench.Concept
    concept: erasebench.Concept


def run_probe(
    evaluation: erasebench.Evaluation,
    labels: Array,
    *,
    epochs: int | None = None,
    standardise: bool = False,
    rows: Array | slice = slice(None),
) -> Array:
    """Train a probe on the erased train rows, and return its predictions for the test rows.

    Args:
        evaluation: gives the rows and the seed.
        labels: a label for each train row. Integers are classes, and floats are numbers.
        epochs: the most passes over the rows. The default is the paper's.
        standardise: whether each column is standardised first. That is always done if the input's
            columns differ much in scale, since the probe would not train otherwise.
        rows: a mask of the train rows to use, if not all.
    """
    probe: Any
    if labels.dtype.kind == "i":
        probe = MLPClassifier(max_iter=epochs or CLASSIFIER_EPOCHS, random_state=evaluation.seed)
    else:
        probe = MLPRegressor(max_iter=epochs or REGRESSOR_EPOCHS, random_state=evaluation.seed)
    if standardise or evaluation.scales is not None:
        probe = make_pipeline(StandardScaler(), probe)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The paper stops short on purpose.
        probe.fit(evaluation.train.Z[rows], labels[rows])
    predictions: Array = probe.predict(evaluation.test.Z)
    return predictions


@cached_per_object
def predict_task(evaluation: erasebench.Evaluation) -> TaskPredictions:
    """Train a probe for the task, and return its predictions beside the test rows' true labels.

    The result is cached, so one probe serves all the task and fairness metrics of an evaluation.
    """
    train_task = evaluation.train.task
    test_task = evaluation.test.task
    assert train_task is not None  # Each metric that calls this has "task" in its `needs`.
    assert test_task is not None
    if not (train_task.known.any() and test_task.known.any()):
        raise erasebench.Undefined("The train rows or the test rows have no task label.")
    predicted = run_probe(evaluation, train_task.values, rows=train_task.known)
    has_task = test_task.known
    return TaskPredictions(
        predicted[has_task], test_task[has_task], evaluation.test.concept[has_task]
    )


def score_by_dimension(
    concept: erasebench.Concept, values: list[float]
) -> float | dict[str, float]:
    """Return the scores in `values` by dimension name, or the only score if there is no vector."""
    if not concept.dimensions:
        return values[0]
    return dict(zip(concept.dimensions, values, strict=True))
